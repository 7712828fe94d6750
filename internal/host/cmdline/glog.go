package cmdline

import (
	"errors"
	"flag"
	"os"

	_ "github.com/golang/glog" // for its flags
)

// glogFlags are taken over from the global set, where other libraries leave flags too.
var glogFlags = map[string]string{
	"v":       "`level` of detail in the log",
	"log_dir": "`directory` for log files, in place of standard error",
	"vmodule": "", "logtostderr": "", "alsologtostderr": "", "stderrthreshold": "",
	"log_backtrace_at": "", "log_link": "", "logbuflevel": "",
}

// AddLogFlags adds glog's flags.
func AddLogFlags(flags *flag.FlagSet) {
	for name, usage := range glogFlags {
		flags.Var(flag.Lookup(name).Value, name, usage)
	}
}

// LogToStderr keeps glog from writing files to the temporary directory unasked.
func LogToStderr(flags *flag.FlagSet) error {
	if Given(flags, "logtostderr", "log_dir") {
		return nil
	}
	return flags.Set("logtostderr", "true")
}

// CheckLogDir refuses a -log_dir that glog would pass over in silence.
func CheckLogDir() error {
	path := flag.Lookup("log_dir").Value.String()
	if info, err := os.Stat(path); path != "" && (err != nil || !info.IsDir()) {
		return errors.New("-log_dir must be a directory that exists")
	}
	return nil
}
