package server

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"podagent/internal/common/safetext"
	"podagent/internal/httpapi/serving"
)

func (a *api) nodeLogs(c *call) error {
	root, err := os.OpenRoot(a.config.LogDir)
	if err != nil {
		return serving.Errorf(fileStatus(err), "cannot open the log directory: %v; check -node_log_dir", err)
	}
	defer func() { _ = root.Close() }()
	name := cmp.Or(strings.TrimSuffix(c.vars["path"], "/"), ".")
	file, info, err := openLog(root, name)
	if err != nil {
		cause := err
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			cause = pathErr.Err
		}
		return serving.Errorf(fileStatus(err), "cannot serve %q from the log directory: %v", name, cause)
	}
	defer func() { _ = file.Close() }()
	if info.IsDir() {
		return sendListing(c.reply, file)
	}
	c.reply.Header().Set("Content-Type", serving.PlainText)
	content := &contentWriter{Reply: c.reply}
	http.ServeContent(content, c.request, "", time.Time{}, file)
	return content.err
}

var errNotRegular = errors.New("it is not a regular file")

// openLog looks before it opens, since opening a device can have effects, and
// again after, since the name may have been given to something else.
func openLog(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	if err := checkServable(root.Stat(name)); err != nil {
		return nil, nil, err
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err = checkServable(info, err); err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func checkServable(info fs.FileInfo, err error) error {
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return errNotRegular
	}
	return err
}

func fileStatus(err error) int {
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	switch {
	// os.Root has no exported error for a path that leaves it.
	case !fromKernel, errors.Is(err, fs.ErrPermission):
		return http.StatusForbidden
	case slices.Contains([]syscall.Errno{syscall.ENOENT, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL}, errno):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

func sendListing(r *serving.Reply, dir *os.File) error {
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return serving.Errorf(fileStatus(err), "cannot list the directory: %v", err)
	}
	lines := make([]string, len(entries))
	for i, entry := range entries {
		lines[i] = safetext.Line(entry.Name())
		if entry.IsDir() {
			lines[i] += "/"
		}
		lines[i] += "\n"
	}
	slices.Sort(lines)
	serving.Send(r, http.StatusOK, serving.PlainText, []byte(strings.Join(lines, "")))
	return nil
}

// contentWriter holds back http.ServeContent's own error replies, which are not JSON.
type contentWriter struct {
	*serving.Reply
	err error
}

func (w *contentWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		w.err = serving.Errorf(status, "cannot serve the file: %s", strings.ToLower(http.StatusText(status)))
		return
	}
	w.Reply.WriteHeader(status)
}

func (w *contentWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	return w.Reply.Write(p)
}
