package lock

import (
	"slices"

	"github.com/bundler/bundler/pkg/store"
)

// Addon pins what one add-on downloads. A present add-on that downloads nothing and has no chart is not listed.
type Addon struct {
	Name string `json:"name"`
	// Absent says that the bundle uninstalls the add-on. Its pins then serve only to find its delete hooks.
	Absent    bool    `json:"absent,omitempty"`
	Chart     *Chart  `json:"chart,omitempty"`
	Manifests []Input `json:"manifests,omitempty"`
	// Delivered is the layer that the pins become in a bundle: the chart as base64, or the manifests as
	// a server gets them, or the comment that stands for an absent add-on. An older lock has none,
	// and neither has a present add-on with manifests of the profile's own.
	Delivered *store.Blob `json:"delivered,omitempty"`
	// LiftedCRDs says that the chart is too large for RKE2, and is delivered without crds/.
	LiftedCRDs bool `json:"liftedCRDs,omitempty"`
	// DeliveredCRDs is the layer that holds the lifted CRDs. There is none if the values or other add-ons leave none to install.
	DeliveredCRDs *store.Blob `json:"deliveredCRDs,omitempty"`
}

// UsedImage pins an image that is not in RKE2's archives.
type UsedImage struct {
	Image `json:",inline"`
	// For lists what asks for it: add-ons, "include" or "rke2".
	For []string `json:"for"`
}

// Addon returns the pins of the add-on with this name; they are empty if there are none.
func (l *Lock) Addon(name string) Addon {
	if i := slices.IndexFunc(l.Addons, func(a Addon) bool { return a.Name == name }); i >= 0 {
		return l.Addons[i]
	}
	return Addon{Name: name}
}

// PinnedImages returns Images without the reasons for them.
func (l *Lock) PinnedImages() []Image {
	images := make([]Image, len(l.Images))
	for i, used := range l.Images {
		images[i] = used.Image
	}
	return images
}
