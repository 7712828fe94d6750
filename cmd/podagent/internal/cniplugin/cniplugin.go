// Package cniplugin is the agent's program as a CNI plugin. containerd starts no
// sandbox without an address from one, but it is the agent that connects the
// sandbox, once that runs. So the plugin only repeats the agent's choice.
package cniplugin

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"podagent/internal/runtimes/cni"
)

// plugins has what each does for an ADD.
var plugins = map[string]func(*skel.CmdArgs, request) (netip.Prefix, error){
	cni.OwnPlugin: chosenAddress,
	cni.Loopback:  raiseLoopback,
}

// request is the network's configuration, with what the runtime adds for one sandbox.
type request struct {
	CNIVersion    string
	RuntimeConfig struct {
		Annotations map[string]string `json:"io.kubernetes.cri.pod-annotations"`
	}
}

// IsCalled reports whether a runtime has started this process as a plugin.
func IsCalled() bool {
	return os.Getenv("CNI_COMMAND") != "" && plugins[filepath.Base(os.Args[0])] != nil
}

// Main answers that call.
func Main() (exitCode int) {
	// skel takes a command that has no function for a success.
	failure := skel.PluginMainFuncsWithError(skel.CNIFuncs{Add: add}, version.VersionsStartingFrom("0.3.0"), "")
	if failure == nil {
		return 0
	}
	// The exit code is all that is left to tell with.
	_ = failure.Print()
	return 1
}

func add(args *skel.CmdArgs) error {
	var asked request
	if err := json.Unmarshal(args.StdinData, &asked); err != nil {
		return types.NewError(types.ErrDecodingFailure, "cannot read the network's configuration", err.Error())
	}
	address, err := plugins[filepath.Base(os.Args[0])](args, asked)
	if err != nil {
		return err
	}
	return types.PrintResult(&current.Result{
		CNIVersion: current.ImplementedSpecVersion,
		Interfaces: []*current.Interface{{Name: args.IfName, Sandbox: args.Netns}},
		IPs: []*current.IPConfig{{
			Interface: new(0),
			Address:   net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), address.Addr().BitLen())},
		}},
	}, asked.CNIVersion)
}

func chosenAddress(_ *skel.CmdArgs, asked request) (netip.Prefix, error) {
	text, given := asked.RuntimeConfig.Annotations[cni.AddressAnnotation]
	if !given {
		return netip.Prefix{}, fmt.Errorf("the sandbox has no annotation %s: this network serves only the pods of a podagent that runs as root, "+
			"in containerd's namespaces; for any other pod, give containerd another CNI network", cni.AddressAnnotation)
	}
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() {
		return netip.Prefix{}, fmt.Errorf("the annotation %s is %q, which is not an IPv4 address", cni.AddressAnnotation, text)
	}
	return netip.PrefixFrom(address, address.BitLen()), nil
}
