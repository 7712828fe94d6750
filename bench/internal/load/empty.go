package load

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"podagent/bench/internal/daemon"
)

// emptyServerArgument is followed by a port.
const emptyServerArgument = "serve-empty-handler"

// StartEmptyServer starts a copy of this program, which must call BeEmptyServer.
func StartEmptyServer(ctx context.Context, log string) (*daemon.Daemon, error) {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	return daemon.Start(ctx, log, ports[0], "/proc/self/exe", emptyServerArgument, fmt.Sprint(ports[0]))
}

// BeEmptyServer returns only if StartEmptyServer did not start this process.
func BeEmptyServer() {
	if len(os.Args) == 3 && os.Args[1] == emptyServerArgument {
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}
}
