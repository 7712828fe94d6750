// Package page holds the status page. Its files have no data in them: the
// scripts ask the API, as whoever runs the browser.
package page

import (
	"embed"
	"net/http"
	"path"
)

// Index is the name of the page itself.
const Index = "index.html"

// policy allows the page's own files and calls, and no way from a string to markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed files
var files embed.FS

// File is one of the page's files.
type File struct {
	ContentType string
	Content     []byte
}

// Open reports false if the page has no such file.
func Open(name string) (File, bool) {
	content, err := files.ReadFile("files/" + name)
	return File{ContentType: contentType(name), Content: content}, err == nil
}

// contentType avoids package mime, which would load the host's table and keep it.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".html":
		return "text/html; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	}
	return "application/octet-stream"
}

// Protect sets the headers that every file must go out with.
func Protect(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Frame-Options", "DENY")
}
