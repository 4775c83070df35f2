package transport

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// SilenceTimeout is how long a connection that has worked may leave a read unanswered. A NAT or a
// proxy can drop a connection and tell neither end, and HTTP/1 has no ping to find that out.
const SilenceTimeout = 15 * time.Second

// Redialing returns a context for requests that change nothing. If one is sent on a connection that
// was used before and gets no answer within SilenceTimeout, that connection is closed. net/http then
// sends a GET again by itself, and any other request fails. A new connection has all of CallTimeout,
// so a slow answer still arrives.
func Redialing(ctx context.Context) context.Context { return redialing(ctx, SilenceTimeout) }

// RedialingWrite is Redialing for a write, after which a bad version must still be undone within a
// minute. It waits twice as long as a read, since a write that is given up on may still take effect.
func RedialingWrite(ctx context.Context) context.Context { return redialing(ctx, 2*SilenceTimeout) }

func redialing(ctx context.Context, after time.Duration) context.Context {
	var waiting atomic.Pointer[httptrace.GotConnInfo]
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			waiting.Store(&got)
			time.AfterFunc(after, func() {
				if got.Reused && waiting.Load() == &got && ctx.Err() == nil {
					_ = got.Conn.Close()
				}
			})
		},
		GotFirstResponseByte: func() { waiting.Store(nil) },
	})
}

// timedConn fails once no byte has moved for CallTimeout. That ends the transfer of a
// package, which as a whole may take much longer.
type timedConn struct{ net.Conn }

func (c timedConn) Read(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(CallTimeout)) // if it is closed, Read says so
	return c.Conn.Read(b)
}

func (c timedConn) Write(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(CallTimeout))
	return c.Conn.Write(b)
}
