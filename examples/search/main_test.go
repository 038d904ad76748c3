package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func cosine(a, b []float64) float64 {
	var ab, aa, bb float64
	for i := range a {
		ab += a[i] * b[i]
		aa += a[i] * a[i]
		bb += b[i] * b[i]
	}
	return ab / math.Sqrt(aa*bb)
}

// checkMatches compares with plain Go by score, since rounding may swap two vectors that are nearly as near.
func checkMatches(t *testing.T, body []byte, vectors [][]float64, q []float64) {
	t.Helper()
	var scores []float64
	for _, v := range vectors {
		scores = append(scores, cosine(q, v))
	}
	want := slices.Sorted(slices.Values(scores))
	slices.Reverse(want)
	want = want[:min(defaultK, len(want))]
	var got []struct {
		ID    int
		Score float64
	}
	if err := json.Unmarshal(body, &got); err != nil || len(got) != len(want) {
		t.Errorf("the answer is %s; want %d matches", body, len(want))
		return
	}
	seen := map[int]bool{}
	for k, m := range got {
		if seen[m.ID] || math.Abs(m.Score-want[k]) > 1e-5 || math.Abs(m.Score-scores[m.ID]) > 1e-5 {
			t.Errorf("match %d is %+v, whose score is really %v; want a new one of %v", k, m, scores[m.ID], want[k])
		}
		seen[m.ID] = true
	}
}

func TestConcurrentRequestsGetTheAnswersOfPlainGo(t *testing.T) {
	for _, c := range []struct {
		rows, dims, queries int
		option              clmem.Option
	}{
		{3, 2, 2, nil},
		{2*block + 1, 19, 7, cltest.Discrete()},
		{block*block + 1, 3, 2, nil}, // two rounds of merging
		{block, maxDims, 1, nil},     // the longest loops
	} {
		t.Run(fmt.Sprintf("%dx%d", c.rows, c.dims), func(t *testing.T) {
			vectors, queries := randomVectors(1, c.rows, c.dims), randomVectors(2, c.queries, c.dims)
			queries[0] = vectors[c.rows-1]
			s, _, start := declare(t, cltest.Open(t, c.option), 4, vectors)
			var callers sync.WaitGroup
			for _, q := range queries {
				request := httptest.NewRequestWithContext(cltest.Context(t), http.MethodPost, "/", linesOf(t, q))
				callers.Go(func() {
					response := httptest.NewRecorder()
					s.ServeHTTP(response, request)
					checkMatches(t, response.Body.Bytes(), vectors, q)
				})
			}
			start()
			callers.Wait()
		})
	}
}

func TestIDsComeBackAsTheyWereAndTiesInTheFilesOrder(t *testing.T) {
	url, _ := serve(t, fileOf(t, `{"id": "007", "vector": [2, 0], "text": "other fields are ignored"}
		{"id": 12345678901234567890, "vector": [1e-30, 0]}
		{"id": "nothing", "vector": [0, 0]}
		{"id": "<b>\"é\"\n=1+1", "vector": [1e300, 0]}`))
	const want = `[{"id":"007","score":1},{"id":12345678901234567890,"score":1},` +
		`{"id":"\u003cb\u003e\"é\"\n=1+1","score":1},{"id":"nothing","score":0}]` + "\n"
	if _, got := post(t, url, `{"vector": [5, 0]}`); got != want {
		t.Errorf("the answer is\n%swant\n%s", got, want)
	}
}

func TestVectorsAtTheEndsOfTheRangeKeepTheirDirection(t *testing.T) {
	url, _ := serve(t, fileOf(t, `{"id": "huge", "vector": [1.7e308, 1.7e308, 1.7e308, 1.7e308]}
		{"id": "tiny", "vector": [5e-324, 5e-324, 5e-324, -5e-324]}`))
	const want = `[{"id":"huge","score":1},{"id":"tiny","score":0.5}]` + "\n"
	for _, x := range []string{"1", "1.7e308", "5e-324"} {
		if _, got := post(t, url, `{"vector": [`+strings.Repeat(x+",", 3)+x+`]}`); got != want {
			t.Errorf("for %s the answer is\n%swant\n%s", x, got, want)
		}
	}
}

func TestBadRequestsGetAReasonAndCostNothingElse(t *testing.T) {
	url, _ := serve(t, "-demo")
	for _, c := range []struct {
		request string
		status  int
		want    string
	}{
		{`{"vector": [1` + strings.Repeat(",1", maxRequest/2) + `]}`, 413, "larger than 256 KiB"},
		{`{"vector": [1, 2]}`, 400, "has 2 elements, and must have 3"},
		{`{"vector": [1, null, 2]}`, 400, "all numbers"},
		{`{"vector": [1, 2, 1e999]}`, 400, "1e999"},
		{`{"vector": [1, 2, 3], "k": 17}`, 400, `"k" is 17`},
		{``, 400, `post {"vector": [3 numbers], "k": 1 to 16}`},
		{`{"vector": [0, 9, 0], "k": 2}`, 200, `[{"id":"#003300","score":1},{"id":"#006600","score":1}]`},
	} {
		if status, body := post(t, url, c.request); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%.40s: %d %s; want %d %s", c.request, status, body, c.status, c.want)
		}
	}
}

func TestInterruptAnswersTheRequestsThatHaveBegun(t *testing.T) {
	const request = `{"vector": [0, 0, 1], "k": 1}`
	url, stop := serve(t, "-demo")
	address := strings.TrimPrefix(url, "http://")
	conn, err := net.Dial("tcp", address)
	clitest.Check(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: search\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", len(request))
	responses := bufio.NewReader(conn)
	_, err = http.ReadResponse(responses, nil) // the handler is reading
	clitest.Check(t, err)

	go stop()
	for {
		other, err := net.Dial("tcp", address)
		if err != nil {
			break // the server is shutting down
		}
		clitest.Check(t, other.Close())
		time.Sleep(time.Millisecond)
	}
	fmt.Fprint(conn, request)
	response, err := http.ReadResponse(responses, nil)
	clitest.Check(t, err)
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "#000033") {
		t.Errorf("the answer is %s %s", response.Status, body)
	}
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	const lines = `{"id": "é", "vector": [3, 4]}` + "\n" + `{"id": 2, "vector": [0, 1]}` + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	clitest.Check(t, err)
	spaced := strings.ReplaceAll(lines, "\n", "\r\n\r\n")
	for _, text := range []string{lines, "\ufeff" + lines, utf16, spaced, strings.TrimSpace(lines)} {
		var s service
		err := s.load(strings.NewReader(text))
		got := fmt.Sprintf("%s %v", s.ids, s.vectors)
		if err != nil || got != `["é" 2] [0.6 0.8 0 1]` {
			t.Errorf("%q: %s, with error %v", text, got, err)
		}
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	const good = `{"id": 1, "vector": [1, 2]}` + "\n"
	for want, args := range map[string][]string{
		"name one file":                        {},
		"-batch must":                          {"-demo", "-batch", "0"},
		"nowhere.jsonl":                        {"nowhere.jsonl"},
		"entry 1: EOF":                         {fileOf(t, "")},
		"entry 2: unexpected EOF":              {fileOf(t, good+good[:20])},
		`entry 2: "vector" has 1 element,`:     {fileOf(t, good+`{"id": 2, "vector": [1]}`)},
		`entry 1: "vector" has 4,097 elements`: {fileOf(t, linesOf(t, make([]float64, maxDims+1)).String())},
		`entry 1: it has no "id"`:              {fileOf(t, `{"vector": [1]}`)},
		"entry 2: encoding: invalid UTF-8":     {fileOf(t, good+"{\"id\": \"caf\xe9\", \"vector\": [1, 2]}")},
	} {
		s := service{log: log.New(io.Discard, "", 0)}
		err := s.run(cltest.Context(t), append(args, "-port", "0"), nil)
		clitest.WantError(t, err, want)
	}
}
