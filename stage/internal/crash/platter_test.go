//go:build unix

package crash

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/clflow/clflow/stage/internal/disk"
)

// A platter follows a job's files, and knows how much of them would outlast a loss of power.
type platter struct {
	names []string // each folder before what it has
	// history has what each name has stood for since its folder was synced. The last is the present, and nil is nothing.
	history map[string][]*node
}

// A node is a file or a folder, whatever its name.
type node struct {
	isFolder    bool
	synced, now []byte
}

func newPlatter(j job) *platter {
	p := &platter{names: []string{filepath.Dir(j.folder()), j.folder(), j.saved(), j.saved() + ".new"}, history: map[string][]*node{}}
	if j.To.Medium == inFiles {
		p.names = append(p.names, j.To.Names[0])
	}
	for _, name := range p.names {
		p.history[name] = []*node{nil}
	}
	return p
}

func (p *platter) present(name string) *node { return p.history[name][len(p.history[name])-1] }

func (p *platter) bind(name string, n *node) { p.history[name] = append(p.history[name], n) }

// look reads the files, since making or removing one is no disk.Call.
func (p *platter) look() error {
	for _, name := range p.names {
		info, err := os.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			if p.present(name) != nil {
				p.bind(name, nil)
			}
			continue
		}
		if err == nil && p.present(name) == nil {
			p.bind(name, &node{isFolder: info.IsDir()})
		}
		if err == nil && !info.IsDir() {
			p.present(name).now, err = os.ReadFile(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow is told of a call that has succeeded, after a look before it.
func (p *platter) follow(c disk.Call) {
	if c.Verb == "rename" {
		p.bind(c.Name, p.present(c.From))
		p.bind(c.From, nil)
	}
	if c.Verb != "sync" {
		return
	}
	for _, name := range p.names {
		n := p.present(name)
		if name == c.Name {
			n.synced = n.now
		}
		if filepath.Dir(name) == c.Name {
			p.history[name] = []*node{n}
		}
	}
}

// restore makes the files what they were at the last look.
func (p *platter) restore() error {
	var err error
	for _, name := range p.names {
		err = errors.Join(err, os.RemoveAll(name))
	}
	for _, name := range p.names {
		if n := p.present(name); n != nil && n.isFolder {
			err = errors.Join(err, os.Mkdir(name, 0o700))
		} else if n != nil {
			err = errors.Join(err, os.WriteFile(name, n.now, 0o600))
		}
	}
	return err
}

// An outage says what a loss of power leaves of all that is not synced.
type outage struct {
	name    func(random *rand.Rand, history []*node) *node
	content func(random *rand.Rand, n *node) []byte
}

func (p *platter) losePower(random *rand.Rand, o outage) {
	for _, name := range p.names {
		n := o.name(random, p.history[name])
		if folder := filepath.Dir(name); p.history[folder] != nil && p.present(folder) == nil {
			n = nil
		}
		if n != nil {
			content := o.content(random, n)
			n = &node{n.isFolder, content, content}
		}
		p.history[name] = []*node{n}
	}
}

func oldName(_ *rand.Rand, history []*node) *node      { return history[0] }
func newName(_ *rand.Rand, history []*node) *node      { return history[len(history)-1] }
func anyName(random *rand.Rand, history []*node) *node { return history[random.IntN(len(history))] }

func oldContent(_ *rand.Rand, n *node) []byte { return n.synced }
func newContent(_ *rand.Rand, n *node) []byte { return n.now }

// partContent has a part of what was written, over what was there.
func partContent(random *rand.Rand, n *node) []byte {
	end := n.unchanged() + random.IntN(len(n.now)-n.unchanged()+1)
	return slices.Concat(n.now[:end], n.synced[min(end, len(n.synced)):])
}

// garbledContent has the new length, but not the data.
func garbledContent(random *rand.Rand, n *node) []byte {
	content := slices.Clone(n.now)
	for i := n.unchanged(); i < len(content); i++ {
		content[i] = byte(random.Uint32())
	}
	return content
}

// unchanged returns how many bytes at the start are as they were synced.
func (n *node) unchanged() (count int) {
	for count < min(len(n.synced), len(n.now)) && n.synced[count] == n.now[count] {
		count++
	}
	return count
}
