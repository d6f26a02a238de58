package imagestore

import (
	"context"
	"log"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// SandboxImage is what containerd runs for every pod.
const SandboxImage = "docker.io/rancher/mirrored-pause:3.6"

// imageService passes the kubelet's calls on to containerd. It adds which
// images are pinned, as RKE2's containerd 2 does and Debian's 1.6.20 does not.
type imageService struct {
	cri.UnimplementedImageServiceServer
	store   Store
	daemon  cri.ImageServiceClient
	settled <-chan struct{}
	// held counts the calls that have had to wait for settled.
	held *atomic.Int64
}

// ServeCRI serves the kubelet's image service in the background. It lists no
// images until settled is closed. The kubelet's first garbage collection would
// otherwise come before it knows the size of its disk, and the second is five minutes later.
func (s Store) ServeCRI(socket string, settled <-chan struct{}) error {
	if err := os.RemoveAll(socket); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	daemon := cri.NewImageServiceClient(s.client.Conn().(grpc.ClientConnInterface))
	cri.RegisterImageServiceServer(server, imageService{store: s, daemon: daemon, settled: settled, held: new(atomic.Int64)})
	go func() { log.Fatal(server.Serve(listener)) }()
	return nil
}

// awaitTurn lets the calls that were held go on in the order in which they came, a second apart. The kubelet dates an
// image by the start of the call that first lists it, and a collection spares any image that is dated after its own start.
func (s imageService) awaitTurn(ctx context.Context) error {
	select {
	case <-s.settled:
		return nil
	default:
	}
	ahead := s.held.Add(1) - 1
	select {
	case <-s.settled:
		time.Sleep(time.Duration(ahead) * time.Second)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s imageService) ListImages(ctx context.Context, request *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	if err := s.awaitTurn(ctx); err != nil {
		return nil, err
	}
	response, err := s.daemon.ListImages(ctx, request)
	if err != nil {
		return nil, err
	}
	records, err := s.store.labelled(ctx, criPin)
	if err != nil {
		return nil, err
	}
	isPinned := map[string]bool{SandboxImage: true}
	for _, record := range records {
		isPinned[record.Name] = true
	}
	// A pin on any of an image's names counts for the whole image.
	for _, image := range response.Images {
		names := slices.Concat([]string{image.Id}, image.RepoTags, image.RepoDigests)
		image.Pinned = slices.ContainsFunc(names, func(name string) bool { return isPinned[name] })
	}
	return response, nil
}

func (s imageService) ImageStatus(ctx context.Context, request *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	return s.daemon.ImageStatus(ctx, request)
}

func (s imageService) PullImage(ctx context.Context, request *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	return s.daemon.PullImage(ctx, request)
}

func (s imageService) RemoveImage(ctx context.Context, request *cri.RemoveImageRequest) (*cri.RemoveImageResponse, error) {
	log.Printf("The kubelet removes the image %s", request.GetImage().GetImage())
	return s.daemon.RemoveImage(ctx, request)
}

func (s imageService) ImageFsInfo(ctx context.Context, request *cri.ImageFsInfoRequest) (*cri.ImageFsInfoResponse, error) {
	return s.daemon.ImageFsInfo(ctx, request)
}
