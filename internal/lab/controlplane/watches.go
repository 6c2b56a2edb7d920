package controlplane

import (
	"io"
	"sync/atomic"
)

// watchBody is the API server's side of an open watch.
type watchBody struct {
	io.ReadCloser
	proxy *Proxy
	path  string
	ended atomic.Bool
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && b.ended.Load() {
		err = io.EOF
	}
	return n, err
}

func (b *watchBody) Close() error {
	b.proxy.mu.Lock()
	delete(b.proxy.watches, b)
	b.proxy.mu.Unlock()
	return b.ReadCloser.Close()
}

func (x *Proxy) track(body io.ReadCloser, e Exchange) io.ReadCloser {
	b := &watchBody{ReadCloser: body, proxy: x, path: e.URL.Path}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.watches[b] = true
	return b
}

// Watches is the number of open watches.
func (x *Proxy) Watches() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.watches)
}

// CutWatches breaks every open watch in mid-stream, and returns their number.
func (x *Proxy) CutWatches() int { return x.endWatches(false) }

// ExpireWatches ends every open watch and returns their number. Resuming one
// gives an ERROR event with 410 Gone, until the client has listed again.
func (x *Proxy) ExpireWatches() int { return x.endWatches(true) }

func (x *Proxy) endWatches(expire bool) int {
	x.mu.Lock()
	var open []*watchBody
	for b := range x.watches {
		open = append(open, b)
		if expire {
			x.expired[b.path] = true
		}
	}
	x.mu.Unlock()
	for _, b := range open {
		b.ended.Store(expire)
		_ = b.Close()
	}
	return len(open)
}

func (x *Proxy) hasExpired(e Exchange) bool {
	query := e.URL.Query()
	version := query.Get("resourceVersion")
	resumes := e.IsWatch() && version != "" && version != "0" && query.Get("sendInitialEvents") != "true"
	x.mu.Lock()
	defer x.mu.Unlock()
	if !resumes {
		delete(x.expired, e.URL.Path)
	}
	return x.expired[e.URL.Path]
}
