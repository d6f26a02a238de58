package rke2

import (
	"slices"
	"strings"
)

// PackagedAPI is a set of kinds that one of RKE2's own charts, or the program that it runs, adds to the API server.
type PackagedAPI struct {
	Chart string
	// Names holds each kind as group/version/Kind.
	Names []string
	// EnabledBy lists values of the chart, as dotted paths, one of which must be turned on. It is empty for most APIs.
	EnabledBy []string
	// DisabledBy is a value of the chart that is on by default, and without which the API is missing. It may be "".
	DisabledBy string
}

// PackagedAPIs lists the APIs that the release's own charts can add with this server configuration.
func (v Version) PackagedAPIs(server Config) []PackagedAPI {
	selected := v.selectedCharts(server)
	var apis []PackagedAPI
	for _, row := range packagedAPIs {
		inRelease := (row.from == nil || v.since(row.from...)) && (row.until == nil || !v.since(row.until...))
		for chart := range strings.FieldsSeq(row.charts) {
			// A chart's CRDs may be a chart of their own, which stays when only the other is disabled.
			if !inRelease || !slices.Contains(selected, strings.TrimSuffix(chart, "-crd")) || server.disables(chart) {
				continue
			}
			api := PackagedAPI{Chart: chart, EnabledBy: strings.Fields(row.enabledBy), DisabledBy: row.disabledBy}
			for kind := range strings.FieldsSeq(row.kinds) {
				api.Names = append(api.Names, row.api+"/"+kind)
			}
			apis = append(apis, api)
		}
	}
	return apis
}

// The releases in which a packaged chart gained or lost an API, named after the chart's version.
var (
	calico329      = era{{30, 7}, {31, 3}}
	calico330      = era{{30, 13}, {31, 9}, {32, 5}, {33, 1}}
	calico331      = era{{31, 14}, {32, 10}, {33, 6}, {34, 2}}
	calico332      = era{{33, 12}, {34, 8}, {35, 5}}
	cilium118      = era{{31, 12}, {32, 8}, {33, 4}}
	nodeSlicePools = era{{31, 11}, {32, 7}, {33, 3}}
	snapshots3     = era{{30, 6}, {31, 2}}
	snapshots4     = era{{30, 9}, {31, 5}, {32, 1}}
	snapshots42    = era{{33, 10}, {34, 6}, {35, 3}}
	traefik34      = era{{32, 2}}
	traefik37      = era{{32, 10}, {33, 6}, {34, 2}}
	traefik374     = era{{32, 11}, {33, 7}, {34, 3}}
	traefik40      = era{{33, 13}, {34, 9}, {35, 6}, {36, 2}}
)

const (
	calicoCRDs   = "rke2-calico-crd"
	bothCalicos  = "rke2-calico-crd rke2-canal"
	snapshotCRDs = "rke2-snapshot-controller-crd"
	traefikCRDs  = "rke2-traefik-crd"

	calicoKinds = `BGPConfiguration BGPPeer BlockAffinity CalicoNodeStatus ClusterInformation FelixConfiguration
		GlobalNetworkPolicy GlobalNetworkSet HostEndpoint IPPool IPReservation KubeControllersConfiguration NetworkPolicy NetworkSet`
	stagedKinds        = "StagedGlobalNetworkPolicy StagedKubernetesNetworkPolicy StagedNetworkPolicy"
	ciliumBGPKinds     = "CiliumBGPAdvertisement CiliumBGPClusterConfig CiliumBGPNodeConfig CiliumBGPNodeConfigOverride CiliumBGPPeerConfig"
	ciliumBGP          = "bgpControlPlane.enabled extraConfig.enable-bgp-control-plane"
	snapshotKinds      = "VolumeSnapshot VolumeSnapshotClass VolumeSnapshotContent"
	groupSnapshotKinds = "VolumeGroupSnapshot VolumeGroupSnapshotClass VolumeGroupSnapshotContent"
	traefikKinds       = "IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP ServersTransport TLSOption TLSStore TraefikService"
)

// packagedAPIs follows the CRDs in the charts of the releases from v1.30.0 to v1.36.3. The APIs of Cilium, of Calico's
// API server and of vSphere are not in the charts; the programs register them when they start. Harvester's charts
// add none. charts, kinds and enabledBy are lists of words.
var packagedAPIs = []struct {
	charts, api, kinds    string
	from, until           era
	enabledBy, disabledBy string
}{
	{charts: "rke2-metrics-server", api: "metrics.k8s.io/v1beta1", kinds: "NodeMetrics PodMetrics", disabledBy: "apiService.create"},
	{charts: "rancher-vsphere-csi", api: "cns.vmware.com/v1alpha1", kinds: "CSINodeTopology CnsVolumeOperationRequest CnsVSphereVolumeMigration TriggerCsiFullSync"},

	{charts: snapshotCRDs, api: "snapshot.storage.k8s.io/v1", kinds: snapshotKinds},
	{charts: snapshotCRDs, api: "snapshot.storage.k8s.io/v1beta1", kinds: snapshotKinds, until: snapshots4},
	{charts: snapshotCRDs, api: "groupsnapshot.storage.k8s.io/v1alpha1", kinds: groupSnapshotKinds, from: snapshots3, until: snapshots4},
	{charts: snapshotCRDs, api: "groupsnapshot.storage.k8s.io/v1beta1", kinds: groupSnapshotKinds, from: snapshots4},
	{charts: snapshotCRDs, api: "groupsnapshot.storage.k8s.io/v1beta2", kinds: groupSnapshotKinds, from: snapshots42},

	{charts: "rke2-multus", api: "k8s.cni.cncf.io/v1", kinds: "NetworkAttachmentDefinition", disabledBy: "manifests.customResourceDefinition"},
	{charts: "rke2-multus", api: "whereabouts.cni.cncf.io/v1alpha1", kinds: "IPPool OverlappingRangeIPReservation", enabledBy: "rke2-whereabouts.enabled"},
	{charts: "rke2-multus", api: "whereabouts.cni.cncf.io/v1alpha1", kinds: "NodeSlicePool", from: nodeSlicePools, enabledBy: "rke2-whereabouts.enabled"},

	{charts: bothCalicos, api: "crd.projectcalico.org/v1", kinds: calicoKinds + " IPAMBlock IPAMConfig IPAMHandle"},
	{charts: bothCalicos, api: "crd.projectcalico.org/v1", kinds: "Tier", from: calico329},
	{charts: bothCalicos, api: "crd.projectcalico.org/v1", kinds: stagedKinds, from: calico330},
	{charts: calicoCRDs, api: "crd.projectcalico.org/v1", kinds: "BGPFilter"},
	{charts: "rke2-canal", api: "crd.projectcalico.org/v1", kinds: "BGPFilter", from: calico331},
	{charts: bothCalicos, api: "policy.networking.k8s.io/v1alpha1", kinds: "AdminNetworkPolicy", from: calico329, until: calico332},
	{charts: bothCalicos, api: "policy.networking.k8s.io/v1alpha1", kinds: "BaselineAdminNetworkPolicy", from: calico330, until: calico332},
	{charts: bothCalicos, api: "policy.networking.k8s.io/v1alpha2", kinds: "ClusterNetworkPolicy", from: calico332},
	{charts: calicoCRDs, api: "operator.tigera.io/v1", kinds: "APIServer ImageSet Installation TigeraStatus"},
	{charts: calicoCRDs, api: "operator.tigera.io/v1", kinds: "GatewayAPI Goldmane ManagementClusterConnection Whisker", from: calico330},
	{charts: calicoCRDs, api: "operator.tigera.io/v1", kinds: "Istio", from: calico332},
	{charts: "rke2-calico", api: "projectcalico.org/v3", kinds: calicoKinds + " BGPFilter IPAMConfiguration Profile", enabledBy: "apiServer.enabled"},
	{charts: "rke2-calico", api: "projectcalico.org/v3", kinds: "Tier", from: calico329, enabledBy: "apiServer.enabled"},
	{charts: "rke2-calico", api: "projectcalico.org/v3", kinds: stagedKinds, from: calico330, enabledBy: "apiServer.enabled"},

	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: "CiliumClusterwideNetworkPolicy CiliumEndpoint CiliumIdentity CiliumNetworkPolicy CiliumNode CiliumNodeConfig"},
	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: "CiliumExternalWorkload", until: cilium118},
	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: "CiliumCIDRGroup CiliumLoadBalancerIPPool", from: cilium118},
	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: ciliumBGPKinds, from: cilium118, enabledBy: ciliumBGP},
	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: "CiliumEgressGatewayPolicy",
		enabledBy: "egressGateway.enabled extraConfig.enable-egress-gateway extraConfig.enable-ipv4-egress-gateway"},
	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: "CiliumLocalRedirectPolicy",
		enabledBy: "localRedirectPolicy localRedirectPolicies.enabled extraConfig.enable-local-redirect-policy"},
	{charts: "rke2-cilium", api: "cilium.io/v2", kinds: "CiliumClusterwideEnvoyConfig CiliumEnvoyConfig",
		enabledBy: "envoyConfig.enabled ingressController.enabled gatewayAPI.enabled loadBalancer.l7.backend extraConfig.enable-envoy-config"},
	{charts: "rke2-cilium", api: "cilium.io/v2alpha1", kinds: "CiliumCIDRGroup CiliumL2AnnouncementPolicy CiliumLoadBalancerIPPool CiliumNodeConfig CiliumPodIPPool"},
	{charts: "rke2-cilium", api: "cilium.io/v2alpha1", kinds: ciliumBGPKinds + " CiliumBGPPeeringPolicy", enabledBy: ciliumBGP},
	{charts: "rke2-cilium", api: "cilium.io/v2alpha1", kinds: "CiliumEndpointSlice",
		enabledBy: "ciliumEndpointSlice.enabled enableCiliumEndpointSlice extraConfig.enable-cilium-endpoint-slice"},
	{charts: "rke2-cilium", api: "cilium.io/v2alpha1", kinds: "CiliumGatewayClassConfig", from: cilium118, enabledBy: "gatewayAPI.enabled"},

	{charts: traefikCRDs, api: "traefik.io/v1alpha1", kinds: traefikKinds + " ServersTransportTCP"},
	{charts: traefikCRDs, api: "traefik.containo.us/v1alpha1", kinds: traefikKinds, until: traefik34},
	{charts: traefikCRDs, api: "gateway.networking.k8s.io/v1", kinds: "GRPCRoute Gateway GatewayClass HTTPRoute", from: traefik34},
	{charts: traefikCRDs, api: "gateway.networking.k8s.io/v1", kinds: "BackendTLSPolicy", from: traefik374},
	{charts: traefikCRDs, api: "gateway.networking.k8s.io/v1", kinds: "ListenerSet ReferenceGrant TLSRoute", from: traefik40},
	{charts: traefikCRDs, api: "gateway.networking.k8s.io/v1beta1", kinds: "Gateway GatewayClass HTTPRoute ReferenceGrant", from: traefik34},
	{charts: traefikCRDs, api: "hub.traefik.io/v1alpha1", from: traefik34,
		kinds: "AIService API APIBundle APICatalogItem APIPlan APIPortal APIRateLimit APIVersion AccessControlPolicy ManagedSubscription"},
	{charts: traefikCRDs, api: "hub.traefik.io/v1alpha1", kinds: "APIAccess", from: traefik34, until: traefik37},
	{charts: traefikCRDs, api: "hub.traefik.io/v1alpha1", kinds: "APIAuth APIPortalAuth ManagedApplication", from: traefik37},
	{charts: traefikCRDs, api: "hub.traefik.io/v1alpha1", kinds: "ContentItem Uplink", from: traefik40},
}
