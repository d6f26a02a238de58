package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"time"
)

// shell runs each JSON string that arrives on a serial port as a script, and answers with its result.
func shell(path string) error {
	port, err := os.OpenFile(path, os.O_RDWR, 0)
	for errors.Is(err, fs.ErrNotExist) { // until udev has named it
		time.Sleep(200 * time.Millisecond)
		port, err = os.OpenFile(path, os.O_RDWR, 0)
	}
	if err != nil {
		return err
	}
	defer port.Close()
	for scripts := json.NewDecoder(port); ; {
		var script string
		if err := scripts.Decode(&script); err != nil {
			return err
		}
		var result struct{ Output, Error string }
		said, err := exec.Command("/bin/sh", "-euc", script).CombinedOutput()
		if result.Output = string(said); err != nil {
			result.Error = err.Error()
		}
		if err := json.NewEncoder(port).Encode(result); err != nil {
			return err
		}
	}
}
