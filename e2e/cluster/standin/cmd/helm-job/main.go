// Helm-job is the entry point of the image that stands in for klipper-helm. It
// runs the real helm, by the rules of the klipper-helm that STANDIN_KLIPPER_HELM names:
//
//	v0.9   has Helm 3. A failed release is installed afresh under the policy reinstall, and otherwise left as it is.
//	v0.11  has Helm 4, and does nothing if the release is not at the revision that the controller expects.
//	v0.13  adds the policy retry, and the choice of server-side apply and of forcing its conflicts.
//
// It takes only charts that come inline.
package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

func main() {
	log.SetFlags(0)
	err := run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var minor int
	if _, err := fmt.Sscanf(os.Getenv("STANDIN_KLIPPER_HELM"), "v0.%d", &minor); err != nil || len(os.Args) < 2 {
		return errors.New("set STANDIN_KLIPPER_HELM to a tag of klipper-helm, and give the arguments of helm install, or delete")
	}
	j := job{
		name: os.Getenv("NAME"), namespace: os.Getenv("TARGET_NAMESPACE"), flags: os.Args[2:],
		checksRevision: minor >= 11, hasRetry: minor >= 13,
	}
	if j.checksRevision {
		signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	}
	if os.Args[1] == "delete" {
		return j.remove()
	}
	encoded, err := os.ReadFile("/chart/" + j.name + ".tgz.base64")
	if err != nil {
		return fmt.Errorf("the stand-in takes only a chart that is in chartContent: %w", err)
	}
	archive, err := base64.StdEncoding.DecodeString(string(encoded))
	if err != nil {
		return err
	}
	if err := os.WriteFile(j.chart(), archive, 0o600); err != nil {
		return err
	}
	return j.converge()
}

// report adds a line to the termination log, which ends up in the pod's status.
func report(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	fmt.Println(line)
	if file, err := os.OpenFile("/dev/termination-log", os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer file.Close()
		fmt.Fprintln(file, line)
	}
}
