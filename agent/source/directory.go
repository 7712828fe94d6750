package source

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"podagent/manifests"
)

const (
	// gatherFor lets the steps of one save fall into one scan.
	gatherFor = time.Millisecond
	// firstScanRetry is short because inotify tells of a close just before
	// the kernel stops counting that writer.
	firstScanRetry = 2 * time.Millisecond
	// quietWriteFor is how long a write may last before it shows as an error.
	quietWriteFor = time.Second
)

// DirectoryConfig configures NewDirectory.
type DirectoryConfig struct {
	// Path is a file or a directory. It need not exist yet.
	Path        string
	RescanEvery time.Duration
	// StateDir keeps the record of which mount Path is on. It is made when needed.
	StateDir string
	// Options has its Origin and FileName filled in for each file.
	Options manifests.Options
}

type directory struct {
	path        string
	rescanEvery time.Duration
	options     manifests.Options
	watcher     *watcher
	mounts      *mountGuard
	lease       func(*os.File) (release func(), err error)

	files map[string]*knownFile
	// layout is nil unless the last scan read a directory in full.
	layout *layout
}

type knownFile struct {
	parsed
	// busySince is zero unless the last scan met a writer.
	busySince time.Time
}

// NewDirectory returns a source that watches a file, or the manifests in a directory.
func NewDirectory(config DirectoryConfig) Source {
	guard := &mountGuard{table: readMountTable}
	if config.StateDir != "" {
		guard.file = filepath.Join(absolute(config.StateDir), mountFileName)
	}
	return &directory{
		path:        absolute(config.Path),
		rescanEvery: periodOrDefault(config.RescanEvery),
		options:     config.Options,
		watcher:     newWatcher(openInotify),
		mounts:      guard,
		lease:       takeReadLease,
		files:       map[string]*knownFile{},
	}
}

// absolute fails only without a working directory, and then so does reading path.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func (d *directory) Kind() Kind       { return KindFile }
func (d *directory) Location() string { return d.path }

func (d *directory) Run(ctx context.Context, report func(Snapshot)) {
	defer d.watcher.close()
	report = changesOnly(report)
	retry := firstScanRetry
	var rescanAt time.Time
	for ctx.Err() == nil {
		snapshot, consistent := Snapshot{}, false
		if time.Now().Before(rescanAt) {
			snapshot, consistent = d.reread()
		}
		scanned := !consistent
		if scanned {
			snapshot, consistent = d.scan()
		}
		if consistent {
			report(snapshot)
		}
		if scanned {
			rescanAt = time.Now().Add(d.rescanEvery)
		}
		pause := time.Until(rescanAt)
		if !consistent || (snapshot.Err == nil && d.anyBusy()) {
			// No event need follow, so only a scan can tell.
			pause, d.layout = min(retry, d.rescanEvery), nil
			retry = 2 * pause
		} else {
			retry = firstScanRetry
		}
		if d.watcher.wait(ctx, pause) {
			retry = firstScanRetry
			sleep(ctx, gatherFor)
		}
	}
}

func (d *directory) anyBusy() bool {
	for _, file := range d.files {
		if !file.busySince.IsZero() {
			return true
		}
	}
	return false
}

// scan reads everything. It is not consistent if a name came, went or changed
// its target meanwhile: the snapshot may then mix two states.
func (d *directory) scan() (snapshot Snapshot, consistent bool) {
	d.watcher.beginScan()
	defer d.watcher.endScan()
	steps := &trail{watcher: d.watcher, steps: map[string]step{}}
	realPath := steps.follow("/", d.path)
	way := &trail{steps: maps.Clone(steps.steps)}
	d.layout = nil

	paths, err := d.list(realPath)
	if err != nil {
		return Snapshot{Err: err}, steps.intact()
	}
	current, err := d.mounts.check(realPath, len(paths) == 0)
	if err != nil {
		// Deleting the record is the user's way out, so watch for that.
		steps.follow("/", d.mounts.file)
		return Snapshot{Err: readError(d.path, err)}, steps.intact()
	}
	var realFiles []string
	for _, path := range paths {
		realFile := realPath
		if path != d.path {
			realFile = steps.follow(realPath, filepath.Base(path))
		}
		snapshot.Units, realFiles = append(snapshot.Units, d.readUnit(path, realFile)), append(realFiles, realFile)
	}
	if again, err := d.list(realPath); err != nil || !slices.Equal(paths, again) || !steps.intact() {
		return Snapshot{}, false
	}
	d.mounts.remember(current)
	if !slices.Contains(paths, d.path) {
		d.layout = newLayout(realPath, way, snapshot.Units, realFiles)
	}
	maps.DeleteFunc(d.files, func(path string, _ *knownFile) bool {
		_, listed := slices.BinarySearch(paths, path)
		return !listed
	})
	return snapshot, true
}

func (d *directory) list(realPath string) ([]string, error) {
	info, err := os.Stat(d.path)
	if err != nil {
		return nil, readError(d.path, err)
	}
	if !info.IsDir() {
		return []string{d.path}, nil
	}
	d.watcher.watchManifests(realPath)
	return Files(d.path)
}

func (d *directory) readUnit(path, realPath string) Unit {
	known := d.files[path]
	if known == nil {
		known = &knownFile{}
		d.files[path] = known
	}
	err := d.refresh(&known.parsed, path, realPath)
	if errors.Is(err, errBeingWritten) {
		if known.busySince.IsZero() {
			known.busySince = time.Now()
		}
		if known.result != nil && time.Since(known.busySince) < quietWriteFor {
			err = nil
		}
	} else {
		known.busySince = time.Time{}
	}
	if err != nil {
		return Unit{Origin: path, Err: readError(path, err)}
	}
	return Unit{Origin: path, Result: known.result}
}

// refresh compares content rather than time stamps, which can be coarse or
// preserved. Only a changed file is leased, as a lease holds up writers.
func (d *directory) refresh(content *parsed, path, realPath string) error {
	file, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := readBounded(file)
	if err != nil || content.holds(data) {
		return err
	}
	if data, err = d.readComplete(file, realPath); err != nil {
		return err
	}
	options := d.options
	options.Origin, options.FileName = path, filepath.Base(path)
	content.update(data, options)
	return nil
}
