//go:build e2e

package postgres

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

// prefixVariable names the directory that the package was unpacked in, if it is not installed.
const prefixVariable = "PODAGENT_TEST_POSTGRES"

// The image's VOLUME lies below the place where the claim is mounted.
const dockerfile = `FROM scratch
COPY rootfs /
COPY --chown=999:999 home /var/lib/postgresql
ENV PATH=%s:/bin PGDATA=/var/lib/postgresql/data TZ=GMT
VOLUME /var/lib/postgresql/data
USER 999:999
STOPSIGNAL SIGINT
CMD ["/bin/sh", "/start"]
ARG BUILD
ENV BUILD=$BUILD
`

// PostgreSQL's own lock file cannot see into another container, so the script takes
// a lock that the server inherits, and notes on the claim when it was not free.
const startScript = `set -e
exec 9>>/var/lib/postgresql/lock
flock -n 9 || echo "$HOSTNAME" >>/var/lib/postgresql/second
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  initdb --auth=trust --no-locale --no-sync
  echo 'host all all all trust' >>"$PGDATA/pg_hba.conf"
fi
exec postgres -h '*' -k '' -c jit=off -c shared_buffers=16MB -c "cluster_name=build $BUILD edition $EDITION"
`

var library = regexp.MustCompile(`(/\S+) \(0x`)

// buildContext gathers the server, a shell and their libraries.
func buildContext(t *testing.T) string {
	t.Helper()
	prefix := cmp.Or(os.Getenv(prefixVariable), "/")
	servers, _ := filepath.Glob(filepath.Join(prefix, "usr/lib/postgresql/*/bin/postgres"))
	if len(servers) == 0 {
		t.Fatalf("there is no PostgreSQL under %s: install Debian's package, or unpack it and set %s", prefix, prefixVariable)
	}
	version := filepath.Base(filepath.Dir(filepath.Dir(servers[0])))
	home, share := "/usr/lib/postgresql/"+version, "/usr/share/postgresql/"+version
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	put := func(path string, content []byte) {
		must(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		must(os.WriteFile(filepath.Join(dir, path), content, 0o755))
	}

	flock, err := exec.LookPath("flock")
	must(err)
	programs := map[string]string{"/bin/sh": "/bin/sh", "/bin/flock": flock}
	for _, name := range []string{"bin/postgres", "bin/initdb", "lib/plpgsql.so", "lib/dict_snowball.so"} {
		programs[home+"/"+name] = filepath.Join(prefix, home, name)
	}
	files := map[string]string{}
	for target, source := range programs {
		files[target] = source
		needs, err := exec.Command("ldd", source).CombinedOutput()
		if err != nil || strings.Contains(string(needs), "not found") {
			t.Fatalf("cannot find the libraries of %s: %v\n%s", source, err, needs)
		}
		for _, match := range library.FindAllStringSubmatch(string(needs), -1) {
			files[match[1]] = match[1]
		}
	}
	for target, source := range files {
		content, err := os.ReadFile(source)
		must(err)
		put("rootfs"+target, content)
	}
	must(os.MkdirAll(filepath.Join(dir, "rootfs", filepath.Dir(share)), 0o755))
	must(exec.Command("cp", "-r", filepath.Join(prefix, share), filepath.Join(dir, "rootfs", share)).Run())
	must(os.MkdirAll(filepath.Join(dir, "home/data"), 0o700))
	put("rootfs/etc/passwd", []byte("postgres:x:999:999::/var/lib/postgresql:/bin/sh\n"))
	put("rootfs/start", []byte(startScript))
	put("Dockerfile", fmt.Appendf(nil, dockerfile, home+"/bin"))
	return dir
}

// image is a tag of one test's own.
type image struct {
	tag, context string
	ids          []string
}

// newImage must be called before the containers' clean-up is arranged, so that its own comes later.
func newImage(t *testing.T, context string) *image {
	i := &image{tag: "podagent-test-postgres:" + strings.ToLower(rand.Text()), context: context}
	t.Cleanup(func() {
		for _, id := range i.ids {
			// The engine may have dropped a build that lost its tag.
			_ = exec.Command("docker", "rmi", "--force", id).Run()
		}
	})
	return i
}

// build moves the tag to a new image, whose server has that number in its name.
func (i *image) build(t testing.TB, number int) {
	t.Helper()
	i.ids = append(i.ids, testkit.Docker(t, "build", "--quiet", "--force-rm", "--tag", i.tag, "--label=podagent.test="+i.tag, fmt.Sprint("--build-arg=BUILD=", number), i.context))
}
