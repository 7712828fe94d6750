// Command kubectl is the kubectl of the k8s.io/kubectl module, for the tests.
// testkit.Tool builds it, and has the linker set its version.
package main

import (
	"k8s.io/component-base/cli"
	"k8s.io/kubectl/pkg/cmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

func main() {
	// CheckErr words the error and picks the exit code, which for exec is the command's.
	cmdutil.CheckErr(cli.RunNoErrOutput(cmd.NewDefaultKubectlCommand()))
}
