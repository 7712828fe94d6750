package doctor

import (
	"slices"
	"strings"
)

const snapRootDir = "/var/snap/docker/common/podagent"

// seenBySnap are the directories that the Docker snap shares with the machine and may use.
var seenBySnap = []string{"/var/snap/docker/", "/home/", "/root/", "/mnt/", "/media/"}

// DockerSnap checks that the snap can mount pods' files from the root directory.
func DockerSnap(rootDir string) Finding {
	const fix = "replace the snap with the package (snap remove docker; apt install docker.io), or use containerd (podagent setup-containerd)"
	if !slices.ContainsFunc(seenBySnap, func(dir string) bool { return strings.HasPrefix(rootDir+"/", dir) }) {
		return Finding{Failure, "Docker is the snap, which cannot see " + rootDir + ", so no pod would get its files",
			fix + ", or set PODAGENT_ROOT_DIR=" + snapRootDir + ", which is deleted with the snap"}
	}
	return Finding{Warning, "Docker is the snap: a hostPath works only under " + strings.Join(seenBySnap, ", "), "if pods need others, " + fix}
}
