package main

import (
	"context"
	"io"
	"sync"
)

// interruptible returns a reader of in whose reads end when ctx does, as a read
// of a terminal or an idle pipe would not. It leaves in alone until it is read.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	return lazyReader{r, sync.OnceFunc(func() {
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		go func() {
			_, err := io.Copy(w, in)
			w.CloseWithError(err)
		}()
	})}
}

type lazyReader struct {
	io.Reader
	start func()
}

func (l lazyReader) Read(p []byte) (int, error) {
	l.start()
	return l.Reader.Read(p)
}
