package sim

import "time"

// RestartTime is how long a platform takes to replace an instance that has crashed.
const RestartTime = 20 * time.Second

// Crashes is how a version that has started fails on one resource. The zero value is no crash.
type Crashes struct {
	from time.Time
	// Once says that one instance crashes, and its replacement stays up.
	Once bool
	// UpFor is otherwise how long each replacement runs before it crashes too.
	UpFor time.Duration
}

// Crash has a version's instances on a resource crash now.
func (w *World) Crash(name, version string, crashes Crashes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.crashes == nil {
		w.crashes = map[[2]string]Crashes{}
	}
	crashes.from = time.Now()
	w.crashes[[2]string{name, version}] = crashes
}

// Recover ends what Crash has set.
func (w *World) Recover(name, version string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.crashes, [2]string{name, version})
}

// Crashes returns what Crash has set.
func (w *World) Crashes(name, version string) Crashes {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.crashes[[2]string{name, version}]
}

// Count is how often it has crashed so far.
func (c Crashes) Count() int {
	switch {
	case c.from.IsZero():
		return 0
	case c.Once:
		return 1
	}
	return 1 + int(time.Since(c.from)/(RestartTime+c.UpFor))
}

// At is the time of a crash, counting from 0.
func (c Crashes) At(n int) time.Time { return c.from.Add(time.Duration(n) * (RestartTime + c.UpFor)) }

// Last is the time of the latest crash, if there has been one.
func (c Crashes) Last() time.Time { return c.At(c.Count() - 1) }

// Down reports whether the latest crash's replacement is yet to run.
func (c Crashes) Down() bool { return c.Count() > 0 && time.Since(c.Last()) < RestartTime }
