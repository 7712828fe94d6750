package contract

func testImageDisk(s *suite) {
	disk, err := s.Runtime.ImageDisk(s.ctx)
	s.must(err)
	if percent := disk.Percent(); percent <= 0 || percent >= 100 {
		s.Errorf("a disk with an image and room for more is %v%% full: %+v", percent, disk)
	}
}
