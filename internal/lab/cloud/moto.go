package cloud

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"terraform-provider-preflight/internal/lab/sandbox"
)

const motoAddress = "127.0.0.1:5000"

// startMoto runs one moto for every lab of the process, since its start takes
// seconds. It ends with the sandbox.
var startMoto = sync.OnceValue(func() error {
	python, err := sandbox.Tool("lab", "bin/python")
	if err != nil {
		return err
	}
	cmd := exec.Command(python, "-m", "moto.server", "-H", "127.0.0.1", "-p", "5000")
	cmd.Env = append(os.Environ(), "MOTO_ACCOUNT_ID="+Account, "MOTO_IAM_LOAD_MANAGED_POLICIES=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	process, err := sandbox.Start(cmd, filepath.Join(sandbox.MemoryDir(), "moto.log"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	return process.Await(ctx, func() error {
		response, err := http.Get("http://" + motoAddress + "/moto-api/")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
})

// moto sends one request at a time, because its backends take no locks.
type moto struct{}

var motoTurn sync.Mutex

func (moto) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := startMoto(); err != nil {
		return nil, err
	}
	motoTurn.Lock()
	defer motoTurn.Unlock()
	return http.DefaultTransport.RoundTrip(r)
}
