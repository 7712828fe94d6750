package source

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"podagent/internal/common/spelling"
	"podagent/manifests"
)

// The bounds of a search, which may meet an application's data.
const (
	mostFolders       = 64
	mostLevels        = 4
	entriesPerFolder  = 500
	mostUnreadFiles   = 1000
	largestUnreadFile = 1 << 20
	mostUnreadBytes   = 8 << 20
)

// FindUnread returns the entries of dir that have manifests in them which Files leaves out.
func FindUnread(dir string) []*Unread {
	paths, _ := Files(dir)
	for i, path := range paths {
		paths[i], _ = filepath.EvalSymlinks(path)
	}
	return new(unreadSearch).run(dir, paths)
}

// unreadSearch looks for manifests that are not read. It parses only what has changed since its last run.
type unreadSearch struct {
	// files has them by where they really are.
	files map[string]unreadFile
	found []*Unread
	// hasFolders is set if the last run met any, since nothing tells of changes in them.
	hasFolders bool
}

type unreadFile struct {
	stamp stamp
	// result is nil for what is no manifest.
	result *manifests.Result
	// parsedBytes is what it cost to tell, be it a manifest or not.
	parsedBytes int64
	// linked is set if a link among the manifests has led to it. Deleting that link is a removal.
	linked bool
}

// run takes where the files that are read really are.
func (s *unreadSearch) run(dir string, read []string) []*Unread {
	entries, _ := os.ReadDir(dir)
	known, earlier := s.files, s.found
	*s = unreadSearch{files: map[string]unreadFile{}}
	folders, room := 0, int64(mostUnreadBytes)
	for _, entry := range entries {
		name := entry.Name()
		origin := strings.TrimSuffix(dir, "/") + "/" + name
		var paths []string
		switch {
		case !strings.HasPrefix(name, ".") && isFolder(entry, origin) && folders < mostFolders:
			folders, s.hasFolders, paths = folders+1, true, candidatesBelow(origin)
		case hasMisspeltExtension(name):
			paths = []string{origin}
		default:
			continue
		}
		unread := &Unread{Origin: origin}
		for _, path := range paths {
			if len(s.files) >= mostUnreadFiles {
				break
			}
			parent, err := filepath.EvalSymlinks(path[:strings.LastIndexByte(path, '/')+1])
			if err != nil {
				continue
			}
			realPath := filepath.Join(parent, filepath.Base(path))
			if slices.Contains(read, realPath) {
				s.files[realPath] = unreadFile{linked: true}
				continue
			}
			file := known[realPath].refreshed(path, min(room, largestUnreadFile))
			if s.files[realPath], room = file, room-file.parsedBytes; file.result == nil {
				continue
			}
			if unread.Why == "" {
				unread.Why = whyUnread(unread.Origin, path)
			}
			if !file.linked && (path == unread.Origin || !setsAside(name)) {
				unread.Files = append(unread.Files, Unit{Origin: path, Result: file.result})
			}
		}
		if i := slices.IndexFunc(earlier, unread.same); i >= 0 {
			s.found = append(s.found, earlier[i])
		} else if unread.Why != "" {
			s.found = append(s.found, unread)
		}
	}
	return s.found
}

// has reports whether the last run found manifests in the entry of that name.
func (s *unreadSearch) has(name string) bool {
	return slices.ContainsFunc(s.found, func(u *Unread) bool { return filepath.Base(u.Origin) == name })
}

func (u *Unread) same(other *Unread) bool {
	return u.Origin == other.Origin && u.Why == other.Why && slices.EqualFunc(u.Files, other.Files, sameUnit)
}

func whyUnread(entry, example string) string {
	if example == entry {
		return "this manifest is not read, because of its extension: end its name in .yaml, .yml or .json"
	}
	return fmt.Sprintf("folders are not read, and this one has manifests, such as %s: move them up or link to each, "+
		"or begin the folder's name with a dot to set it aside", strings.TrimPrefix(example, entry+"/"))
}

func isFolder(entry fs.DirEntry, path string) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	target, err := os.Stat(path)
	return err == nil && target.IsDir()
}

// setsAside knows the folders into which a file is moved in order to stop its pods.
func setsAside(folder string) bool {
	words := strings.FieldsFunc(strings.ToLower(folder), isNoLetter)
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"archive", "archived", "backup", "backups", "bak", "disabled", "off", "old", "trash", "unused"}, word)
	})
}

// hasMisspeltExtension knows web.ymal from web.yaml2 and web.yaml_, which are copies.
func hasMisspeltExtension(name string) bool {
	extension := strings.TrimPrefix(filepath.Ext(name), ".")
	if isManifestName(name) || strings.HasPrefix(name, ".") || strings.ContainsFunc(extension, isNoLetter) {
		return false
	}
	_, near := spelling.Nearest(extension, []string{"yaml", "yml", "json"})
	return near
}

func isNoLetter(r rune) bool { return !unicode.IsLetter(r) }

// candidatesBelow goes level by level, and enters no linked folder.
func candidatesBelow(top string) (paths []string) {
	level, left := []string{top}, entriesPerFolder
	for depth := range mostLevels {
		var next []string
		for _, dir := range level {
			for _, entry := range firstEntries(dir, left) {
				left--
				switch name := entry.Name(); {
				case entry.IsDir() && !strings.HasPrefix(name, "."):
					next = append(next, dir+"/"+name)
				case !entry.IsDir() && isManifestName(name) && (depth == 0 || filepath.Ext(name) != ""):
					paths = append(paths, dir+"/"+name)
				}
			}
		}
		level = next
	}
	return paths
}

func firstEntries(dir string, most int) []fs.DirEntry {
	if most <= 0 {
		return nil
	}
	file, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(most)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

func (s unreadFile) refreshed(path string, largest int64) unreadFile {
	current := stampOf(unix.Stat, path)
	if current.size > largest {
		return unreadFile{linked: s.linked}
	}
	if current == s.stamp {
		return s
	}
	s.stamp, s.result, s.parsedBytes = current, nil, 0
	data, _ := ReadFile(path)
	has := func(word string) bool { return bytes.Contains(data, []byte(word)) }
	if has("containers") || has("metadata") && (has("kind") || has("apiVersion")) {
		s.parsedBytes = int64(len(data))
		result := manifests.Parse(data, manifests.Options{Origin: path, FileName: filepath.Base(path), AllowPrivileged: true})
		if text := result.Clues(); len(result.Objects) > 0 || (text != nil && (text.Has("apiVersion") || text.Has("containers"))) {
			s.result = &result
		}
	}
	return s
}
