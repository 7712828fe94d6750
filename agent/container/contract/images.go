package contract

import (
	"slices"
	"strings"

	"podagent/agent/container"
)

func testImages(s *suite) {
	image, err := s.Runtime.ImageStatus(s.ctx, s.Image)
	s.must(err)
	if image.ID == "" || image.Size == 0 || !slices.Contains(image.Tags, s.Image) {
		s.Errorf("image: %+v", image)
	}
	byID, err := s.Runtime.ImageStatus(s.ctx, image.ID)
	s.must(err)
	s.equal("the image found by ID", byID.ID, image.ID)

	all, err := s.Runtime.ListImages(s.ctx)
	s.must(err)
	if !slices.ContainsFunc(all, func(i container.Image) bool { return i.ID == image.ID && slices.Contains(i.Tags, s.Image) }) {
		s.Errorf("%s is not among %+v", s.Image, all)
	}

	// An image may be named "db", which must not find one whose ID starts so.
	idPrefix := image.ID[len("sha256:"):][:4]
	for _, missing := range []string{"contract/absent:1", idPrefix} {
		s.wantError(missing, errorOf(s.Runtime.ImageStatus(s.ctx, missing)), container.ErrNotFound)
	}
}

func testPull(s *suite) {
	present, absent := s.Publish(s.T)
	s.wantError("before the pull", errorOf(s.Runtime.ImageStatus(s.ctx, present)), container.ErrNotFound)
	s.wantError("pulling what is absent", s.Runtime.PullImage(s.ctx, absent, nil, nil), container.ErrNotFound)

	var last container.PullProgress
	s.must(s.Runtime.PullImage(s.ctx, present, nil, func(progress container.PullProgress) { last = progress }))
	if last.Total == 0 || last.Done != last.Total {
		s.Errorf("last progress: %+v", last)
	}
	s.must(errorOf(s.Runtime.ImageStatus(s.ctx, present)))
	s.must(s.Runtime.PullImage(s.ctx, present, nil, nil))

	web := s.runPod("web")
	s.Image = present
	user := s.create(web, s.config(web, "sleep"))
	if s.Runtime.RemoveImage(s.ctx, present) == nil {
		s.Error("an image in use was removed")
	}
	s.must(s.Runtime.RemoveContainer(s.ctx, user))
	s.must(s.Runtime.RemoveImage(s.ctx, present))
	s.wantError("after the removal", errorOf(s.Runtime.ImageStatus(s.ctx, present)), container.ErrNotFound)
	s.wantError("removing it again", s.Runtime.RemoveImage(s.ctx, present), container.ErrNotFound)
}

func testImageUser(s *suite) {
	for want, ref := range map[string]string{"": s.Image, "1000": s.WithUser(s.T, "1000"), "daemon": s.WithUser(s.T, "daemon")} {
		image, err := s.Runtime.ImageStatus(s.ctx, ref)
		s.must(err)
		s.equal("user", image.User, want)
	}
}

func testPullWithLogin(s *suite) {
	image, login := s.PublishPrivate(s.T)
	wrong := container.Login{Username: login.Username, Password: "not-" + login.Password}
	for _, refused := range []*container.Login{nil, &wrong} {
		if err := s.Runtime.PullImage(s.ctx, image, refused, nil); err == nil || strings.Contains(err.Error(), wrong.Password) {
			s.Errorf("with %+v: %v", refused, err)
		}
	}
	s.must(s.Runtime.PullImage(s.ctx, image, &login, nil))
	s.must(s.Runtime.RemoveImage(s.ctx, image))
}
