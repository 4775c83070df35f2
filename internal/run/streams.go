package run

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/org/evolve-deploy/internal/files"
	"github.com/org/evolve-deploy/internal/stream"
)

// streamAt returns a writer for a path that can only be added to, or nil for a file that can be replaced.
func (p Process) streamAt(path string) io.Writer {
	// A file that the shell has opened is written through that descriptor, which has its own offset.
	for _, out := range []io.Writer{p.Stdout, p.Stderr} {
		if file, ok := out.(*os.File); ok && files.IsOpenAs(path, file) {
			return file
		}
	}
	info, err := os.Stat(path)
	isDescriptor := strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
	if err == nil && !info.IsDir() && (isDescriptor || !info.Mode().IsRegular()) {
		return &appender{path: path}
	}
	return nil
}

// checkDevice fails if the result goes to a device that takes no data. A pipe is not
// tried, since its reader would take the probe for the whole result.
func checkDevice(out io.Writer) error {
	unopened, ok := out.(*appender)
	if !ok {
		return nil
	}
	info, err := os.Stat(unopened.path)
	if err == nil && info.Mode()&os.ModeCharDevice != 0 {
		_, err = unopened.Write(nil)
	}
	return files.WithoutPath(err)
}

// appender opens its path on the first write, since opening a named pipe waits for a reader.
type appender struct {
	path string
	file *os.File
}

func (a *appender) Write(data []byte) (n int, err error) {
	if a.file == nil {
		if a.file, err = os.OpenFile(a.path, os.O_WRONLY|os.O_APPEND, 0); err != nil {
			return 0, err
		}
	}
	return a.file.Write(data)
}

// send adds data to a stream. It gives up on a stalled reader after the timeout, or once ctx has ended.
func (o Options) send(ctx context.Context, out io.Writer, data []byte) error {
	err := stream.Send(ctx, out, data, o.Timeout)
	if opened, ok := out.(*appender); ok && err == nil {
		err = opened.file.Close()
	}
	return files.WithoutPath(err)
}
