package source

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"podagent/internal/common/backoff"
	"podagent/manifests"
)

const (
	fetchTimeout    = 30 * time.Second
	firstFetchRetry = time.Second
	maxRedirects    = 10
	maxHeaderBytes  = 64 << 10
)

// URLConfig configures NewURL.
type URLConfig struct {
	// URL may hold a user and password, which are sent as basic authentication.
	URL       string
	PollEvery time.Duration
	// Options has its Origin and FileName filled in by the source.
	Options manifests.Options
}

type urlSource struct {
	// address may hold secrets; options.Origin is the form to show.
	address   *url.URL
	pollEvery time.Duration
	options   manifests.Options
	client    *http.Client

	etag    string
	content parsed
}

// NewURL returns a source that polls an HTTP or HTTPS URL. Each of its
// snapshots has one unit, which carries any failure.
func NewURL(config URLConfig) (Source, error) {
	address, err := url.Parse(config.URL)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" {
		// Neither the URL nor the parser's error is shown: they may hold a password.
		return nil, errors.New("cannot use the manifest URL: write it as http[s]://[user:password@]host[:port]/path, with special characters percent-encoded")
	}
	shown := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	config.Options.Origin, config.Options.FileName = shown.String(), ""
	return &urlSource{
		address:   address,
		pollEvery: periodOrDefault(config.PollEvery),
		options:   config.Options,
		client: &http.Client{
			Timeout:       fetchTimeout,
			CheckRedirect: checkRedirect,
			Transport: &http.Transport{
				Proxy:                  http.ProxyFromEnvironment,
				DisableKeepAlives:      true,
				MaxResponseHeaderBytes: maxHeaderBytes,
			},
		},
	}, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects from https to plain http")
	}
	// The referrer would hand the query string to the next server.
	next.Header.Del("Referer")
	if next.URL.Host != via[0].URL.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

func (s *urlSource) Kind() Kind       { return KindHTTP }
func (s *urlSource) Location() string { return s.options.Origin }

func (s *urlSource) Run(ctx context.Context, report func(Snapshot)) {
	var last Unit
	for failures, pause := 0, time.Duration(0); backoff.Sleep(ctx, pause); {
		unit := Unit{Origin: s.Location()}
		if err := s.poll(ctx); err == nil {
			unit.Result, failures, pause = s.content.result, 0, s.pollEvery
		} else {
			failures++
			unit.Err, pause = fmt.Errorf("cannot fetch %s: %w", s.Location(), err), backoff.Delay(failures, firstFetchRetry, s.pollEvery)
		}
		if ctx.Err() == nil && !sameUnit(last, unit) {
			last = unit
			report(Snapshot{Units: []Unit{unit}})
		}
	}
}

// poll brings s.content up to date.
func (s *urlSource) poll(ctx context.Context) error {
	got, err := s.fetch(ctx, s.etag)
	if err != nil || got.notModified {
		return err
	}
	if got.unframed && !s.content.holds(got.body) {
		again, err := s.fetch(ctx, "")
		if err != nil {
			return err
		}
		if !bytes.Equal(got.body, again.body) {
			return errors.New("the body may be cut short: it has no Content-Length, and two fetches differ")
		}
	}
	s.etag = got.etag
	s.content.update(got.body, s.options)
	return nil
}

type answer struct {
	notModified bool
	body        []byte
	etag        string
	// unframed marks a body that ends with its connection, so that a cut does not show.
	unframed bool
}

func (s *urlSource) fetch(ctx context.Context, etag string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.address.String(), nil)
	if err != nil {
		return answer{}, transferError(err)
	}
	request.Header.Set("User-Agent", "podagent")
	if user := s.address.User; user != nil {
		// As a header, it also follows an absolute redirect within the host.
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return answer{}, transferError(err)
	}
	defer response.Body.Close()

	switch code := response.StatusCode; {
	case code == http.StatusNotModified && etag != "":
		return answer{notModified: true}, nil
	case code != http.StatusOK:
		return answer{}, fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	case response.ContentLength > manifests.MaxSize:
		return answer{}, errTooLarge
	}
	body, err := readBounded(response.Body)
	if err != nil {
		return answer{}, transferError(err)
	}
	if len(body) == 0 {
		return answer{}, errors.New("the body is empty; serve [] to declare no pods")
	}
	return answer{
		body:     body,
		etag:     response.Header.Get("ETag"),
		unframed: response.ContentLength < 0 && len(response.TransferEncoding) == 0 && !response.Uncompressed,
	}, nil
}

// transferError words a failure with no part of the URL in it, and the same
// way each time it happens.
func transferError(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot look up %s: %s", dnsErr.Name, dnsErr.Err)
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return errors.New("timed out before the whole answer came")
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return opErr.Err
	}
	if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certErr
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the answer was cut short")
	}
	// net/http quotes what it cannot parse, such as a Location that repeats the query.
	unquoted, _, _ := strings.Cut(err.Error(), `"`)
	return errors.New(strings.TrimRight(unquoted, ": "))
}
