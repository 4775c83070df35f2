package run

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"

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
	if err == nil && !info.IsDir() && (isDescriptor(path) || !info.Mode().IsRegular()) {
		return &appender{path: path}
	}
	return nil
}

var descriptorFolder = regexp.MustCompile(`^/(dev|proc/\d+(/task/\d+)?)/fd$`)

// isDescriptor reports whether a path, or a link that it leads through, names an open file by its number.
func isDescriptor(path string) bool {
	const mostLinks = 40 // as Linux follows
	path, _ = filepath.Abs(path)
	for range mostLinks {
		before, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(before)
		if err != nil || descriptorFolder.MatchString(dir) {
			return err == nil
		}
		if path, err = os.Readlink(filepath.Join(dir, name)); err != nil {
			return false
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
	}
	return false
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
