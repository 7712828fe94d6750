package setup

import "testing"

func TestASettingChangesNothingElse(t *testing.T) {
	dir, version := newSetting([]string{"plugins", "a.b", "cni"}, "dirs", []string{`/x "y"`}), newSetting(nil, "version", 2)
	const line = `dirs = ["/x \"y\""]`
	for _, c := range []struct {
		setting       setting
		before, after string
	}{
		{version, "", "version = 2\n"},
		{version, "# Licence\n\nroot = '/r' # here\n[grpc]\nversion = 9", "# Licence\n\nversion = 2\nroot = '/r' # here\n[grpc]\nversion = 9\n"},
		{version, "[grpc]\n", "version = 2\n[grpc]\n"},
		{version, "'version'=1 # old\n", "'version' = 2 # old\n"},
		{dir, "[plugins]", "[plugins]\n\n[plugins.\"a.b\".cni]\n  " + line + "\n"},
		{dir, " [ plugins.'a.b'.cni ] # mine\n x = 1\n", " [ plugins.'a.b'.cni ] # mine\n   " + line + "\n x = 1\n"},
		{dir, "[plugins.'a.b']\ncni.dirs = [\n  '/old', # why\n]\nx = 1\n", "[plugins.'a.b']\ncni." + line + "\nx = 1\n"},
		{dir, "x = '''\n[plugins.'a.b'.cni]\n'''\n", "x = '''\n[plugins.'a.b'.cni]\n'''\n\n[plugins.\"a.b\".cni]\n  " + line + "\n"},
	} {
		if got := string(c.setting.apply([]byte(c.before))); got != c.after {
			t.Errorf("%q became %q, want %q", c.before, got, c.after)
		}
	}
}
