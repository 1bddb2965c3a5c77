package privacy

import "testing"

func TestWhichFoldersShieldAFile(t *testing.T) {
	for _, c := range []struct {
		folder      string
		mode        uint32
		file, state string
		want        bool
	}{
		{"/etc/ssl/private", 0o710, "/etc/ssl/private/key", "/srv/state", true},
		{"/etc/app", 0o711, "/etc/app/conf", "/srv/state", false},
		{"/tmp/job", 0o700, "/tmp/job/out/conf", "/tmp/job/checkout", false},
		{"/srv/state/keys", 0o700, "/srv/state/keys/key", "/srv/state", true},
		{"/srv/st", 0o700, "/srv/st/key", "/srv/state", true},
		{"/root", 0o700, "/root/state/motd.tmpl", "/root/state", false},
		{"/root", 0o700, "/root/tokens/api", "/root/state", true},
		{"/home/ann", 0o750, "/home/ann/motd.tmpl", "/home/ann", false},
		{"/home/ann", 0o750, "/home/ann/.config/token", "/home/ann", true},
	} {
		if got := Shields(c.folder, c.mode, c.file, []string{c.state}); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}
