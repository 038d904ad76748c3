package cli

import (
	"errors"
	"flag"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func TestFlagsMayFollowFileNames(t *testing.T) {
	var f Flags
	set := flag.NewFlagSet("test", flag.ContinueOnError)
	verbose := set.Bool("v", false, "")
	got, done, err := f.Parse(set, strings.Fields("a -device gpu - -v -- -trace b"), "", nil)
	if want := strings.Fields("a - -trace b"); err != nil || done || !slices.Equal(got, want) {
		t.Errorf("Parse = %q, %v; want %q", got, err, want)
	}
	if f.Device != "gpu" || !*verbose || f.Trace != "" {
		t.Errorf("-device %q, -v %v, -trace %q", f.Device, *verbose, f.Trace)
	}
}

func TestCommaInBracketsIsPartOfTheName(t *testing.T) {
	got, err := deviceNames("gpu, llvmpipe (LLVM 15, 256 bits),Intel(R")
	if want := []string{"gpu", "llvmpipe (LLVM 15, 256 bits)", "Intel(R"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("names = %q, %v; want %q", got, err, want)
	}
	if got, err := deviceNames(" ,"); err == nil {
		t.Errorf("an empty list names %q", got)
	}
}

func TestDevicesAllOpensEveryListedDevice(t *testing.T) {
	infos, err := clmem.Devices()
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := listDevices(&table); err != nil {
		t.Fatal(err)
	}
	devs, err := (&Flags{Device: "all"}).Open()
	if err != nil {
		t.Fatal(err)
	}
	defer devs.Close()
	if len(devs) != len(infos) {
		t.Fatalf("opened %v; want %d devices", devs, len(infos))
	}
	for i, dev := range devs {
		if id := dev.Info().ID; id != infos[i].ID || !strings.Contains(table.String(), "\n"+id+" ") {
			t.Errorf("device %d is %s; want %s, and in\n%s", i, id, infos[i].ID, &table)
		}
	}
}

// TestMain's leak check sees to the closing.
func TestUnknownDeviceClosesThoseBeforeIt(t *testing.T) {
	_, err := (&Flags{Device: cltest.Open(t).Info().ID + ",abacus"}).Open()
	if !errors.Is(err, clmem.ErrNoDevice) || !strings.Contains(err.Error(), "abacus") {
		t.Errorf("Open: %v; want ErrNoDevice, with the name", err)
	}
}

func TestOutputsOverwriteNeitherTheInputNorEachOther(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("in", nil, 0o600), os.Link("in", "link"), os.Mkdir("sub", 0o700)); err != nil {
		t.Fatal(err)
	}
	in, err := os.Stat("in")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		paths []string
		want  string
	}{
		{[]string{"a", "sub/a", "", "", os.DevNull, os.DevNull}, ""},
		{[]string{"sub/../in"}, "is the input"},
		{[]string{"link"}, "is the input"},
		{[]string{"a", "./a"}, "two outputs"},
		{[]string{"nowhere/a"}, "cannot write nowhere/a"},
		{[]string{"sub"}, "is a folder"},
	} {
		err := CheckOutputs(in, c.paths...)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: %v; want %q", c.paths, err, c.want)
		}
	}
}

func TestWriteFileReportsTheWritersError(t *testing.T) {
	cause := errors.New("out of ink")
	if err := WriteFile(t.TempDir()+"/a", func(io.Writer) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("WriteFile: %v; want %v", err, cause)
	}
}

func TestTraceMayNotOverwriteTheInput(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.WriteFile(t, "in", "precious")
	stdin, err := os.Open("in")
	clitest.Check(t, err)
	defer stdin.Close()
	f := Flags{Trace: "./in"}
	for _, name := range []string{"in", "-"} {
		_, err := f.OpenInput(name, stdin)
		clitest.WantError(t, err, "is the input")
	}
}
