package api

import "example/internal/first"

type Service = first.Service

type Config struct{ Backend first.Backend }

func Gone() {}
