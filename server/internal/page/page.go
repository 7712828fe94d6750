// Package page holds the status page. Its files have no data in them: the
// scripts ask the API, as whoever runs the browser.
package page

import (
	"cmp"
	"embed"
	"net/http"
	"path"

	"podagent/internal/httpapi/serving"
)

const index = "index.html"

// policy allows the page's own files and calls, and no way from a string to markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed files
var files embed.FS

// contentTypes avoids package mime, which would load the host's table and keep it.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve sends one of the page's files. name is empty for the page itself.
func Serve(w http.ResponseWriter, name string) error {
	file := cmp.Or(name, index)
	content, err := files.ReadFile("files/" + file)
	// Its links are relative, so the page itself works only at the root.
	if err != nil || name == index {
		return serving.Errorf(http.StatusNotFound, "no file %q: the status page is at /", name)
	}
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Frame-Options", "DENY")
	serving.Send(w, http.StatusOK, cmp.Or(contentTypes[path.Ext(file)], "application/octet-stream"), content)
	return nil
}
