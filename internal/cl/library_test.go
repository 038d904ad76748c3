package cl

import (
	"errors"
	"path"
	"strings"
	"testing"
)

func TestMissingLoaderSaysWhatToInstall(t *testing.T) {
	_, err := loadFirst([]string{"libNoSuchOpenCL.so"}, loadLibrary)
	if err == nil || !strings.Contains(err.Error(), "libNoSuchOpenCL.so") || !strings.Contains(err.Error(), InstallAdvice()) {
		t.Errorf("got %v", err)
	}
}

func TestMacOSNeverSearchesTheWorkingDirectory(t *testing.T) {
	for _, name := range libraryNames("darwin") {
		if !path.IsAbs(name) {
			t.Errorf("%s is not an absolute path", name)
		}
	}
}

// namedLibrary has a device if its name says so.
type namedLibrary struct {
	Driver
	name string
}

func (l namedLibrary) Devices() ([]DeviceInfo, error) {
	return make([]DeviceInfo, strings.Count(l.name, "device")), nil
}

func TestALibraryWithoutADeviceGivesWayToTheNext(t *testing.T) {
	load := func(name string) (Driver, error) {
		if name == "missing" {
			return nil, errors.New("no such file")
		}
		return namedLibrary{name: name}, nil
	}
	for names, want := range map[string]string{
		"device1 device2":               "device1",
		"missing empty device1 device2": "device1",
		"missing empty1 empty2 missing": "empty1",
	} {
		if got, err := loadFirst(strings.Fields(names), load); err != nil || got != (namedLibrary{name: want}) {
			t.Errorf("of %s: got %v and error %v, want %s", names, got, err, want)
		}
	}
}
