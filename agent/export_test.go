package agent

import "podagent/agent/internal/services"

func (c *Config) SetDataPath(path services.DataPath) { c.dataPath = path }
