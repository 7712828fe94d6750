package api

import "example/internal/second"

type Service = second.Service

type Config struct{ Backend second.Backend }

func Added() {}
