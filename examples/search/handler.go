package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"
)

const (
	maxRequest = 256 << 10 // bytes
	defaultK   = 10
)

type match struct {
	ID    json.RawMessage `json:"id"`
	Score float32         `json:"score"`
}

// ServeHTTP answers a query, on any path.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := s.readRequest(http.MaxBytesReader(w, r.Body, maxRequest))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, "the request is larger than "+humanize.IBytes(maxRequest), http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		advice := fmt.Sprintf(`%v; post {"vector": [%d numbers], "k": 1 to %d}`, err, s.dims, maxK)
		http.Error(w, advice, http.StatusBadRequest)
		return
	}

	var q query
	copy(q.Vector[:], request.unitVector())
	found, err := s.ask(r.Context(), q)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}

	matches := make([]match, min(request.K, len(s.ids)))
	for i := range matches {
		matches[i] = match{ID: s.ids[found.Rows[i]], Score: found.Scores[i]}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(matches) // it fails only if the caller has gone
}

func (s *service) readRequest(body io.Reader) (entry, error) {
	request, err := s.decode(json.NewDecoder(body))
	if err != nil {
		return entry{}, err
	}
	if request.K < 0 || request.K > maxK {
		return entry{}, fmt.Errorf(`"k" is %d`, request.K)
	}
	request.K = cmp.Or(request.K, defaultK)
	return request, nil
}
