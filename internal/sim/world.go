// Package sim is what the simulated clouds share: a network, a log of calls with
// faults to inject, the images that exist, and the application that they run.
//
// A simulator has no goroutine of its own. It works out its state from the time
// whenever it is asked, so it runs as well on a fake clock as on the real one.
package sim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Options sets a world's network, timing and unconfirmed behaviours.
type Options struct {
	Network Network
	Dir     string        // where the world keeps its certificate
	Rollout time.Duration // how long a new revision takes to start, or to fail
	Latency time.Duration // added to each call
	Quotas  bool          // throttle at the platform's published limits
	// Switches names the unconfirmed platform behaviours to turn to their other setting.
	Switches []string
}

// World is what one or more simulators share.
type World struct {
	Options
	*Images

	mu               sync.Mutex
	calls            []Call
	intercept        func(Call) Fault
	quotas           map[string]*rate.Limiter
	requests         []Request
	servedProduction map[string]bool       // revisions that have had production traffic
	failing          map[string]*everyNth  // by version
	failsToStart     map[string]bool       // by resource
	crashes          map[[2]string]Crashes // by resource and version
	stops            []func()

	certificate func() (tls.Certificate, error)
}

// NewWorld returns an empty world.
func NewWorld(options Options) *World {
	w := &World{Options: options, Images: newImages(), quotas: map[string]*rate.Limiter{}, servedProduction: map[string]bool{}}
	w.certificate = sync.OnceValues(w.newCertificate)
	return w
}

// Switched reports whether a switch is at its other setting.
func (w *World) Switched(name string) bool { return slices.Contains(w.Switches, name) }

// OnClose registers something for Close to stop.
func (w *World) OnClose(stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stops = append(w.stops, stop)
}

// Close stops every server and drops its connections.
func (w *World) Close() {
	w.mu.Lock()
	stops := w.stops
	w.stops = nil
	w.mu.Unlock()
	for _, stop := range stops {
		stop()
	}
}

// Serve serves plain HTTP and returns its host:port.
func (w *World) Serve(handler http.Handler) (string, error) {
	listener, err := w.Network.Listen()
	if err != nil {
		return "", err
	}
	return w.serve(listener, handler), nil
}

// ServeTLS serves HTTPS and returns its host:port. The certificate, in CertFile,
// is good for 127.0.0.1, localhost, *.sim.localhost and *.scm.sim.localhost.
func (w *World) ServeTLS(handler http.Handler) (string, error) {
	certificate, err := w.certificate()
	if err != nil {
		return "", err
	}
	listener, err := w.Network.Listen()
	if err != nil {
		return "", err
	}
	return w.serve(tls.NewListener(listener, &tls.Config{
		Certificates:     []tls.Certificate{certificate},
		CurvePreferences: []tls.CurveID{tls.CurveP256},
		MinVersion:       tls.VersionTLS12,
	}), handler), nil
}

func (w *World) serve(listener net.Listener, handler http.Handler) string {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	w.OnClose(func() {
		_ = server.Close()
		_ = listener.Close()
	})
	return listener.Addr().String()
}

// CertFile is the value for SSL_CERT_FILE, once ServeTLS has been called.
func (w *World) CertFile() string { return filepath.Join(w.Dir, "simulator-ca.pem") }

func (w *World) newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		DNSNames:              []string{"localhost", "*.sim.localhost", "*.scm.sim.localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "evolve-deploy simulator"
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := os.WriteFile(w.CertFile(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600); err != nil {
		return tls.Certificate{}, fmt.Errorf("write the simulator's certificate: %w", err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}
