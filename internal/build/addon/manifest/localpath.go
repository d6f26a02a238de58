package manifest

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// The images of the local-path add-on, unless the profile names others.
const (
	LocalPathImage       = "docker.io/rancher/local-path-provisioner:v0.0.37"
	LocalPathHelperImage = "docker.io/library/busybox:1.37.0"
)

const (
	provisioner       = "local-path-provisioner"
	provisionerConfig = "local-path-config"
	rbacGroup         = "rbac.authorization.k8s.io"
)

// LocalPath returns the objects of the built-in local-path add-on.
func LocalPath(addon profile.Addon) ([]kube.Object, error) {
	settings, namespace := addon.LocalPath, addon.Namespace
	config, err := localPathConfig(namespace, settings)
	if err != nil {
		return nil, err
	}
	class := object("storage.k8s.io/v1", "StorageClass", "", "local-path", kube.Fields{
		"provisioner": "rancher.io/local-path", "volumeBindingMode": "WaitForFirstConsumer", "reclaimPolicy": "Delete",
	})
	metadata(class)["annotations"] = kube.Fields{"storageclass.kubernetes.io/is-default-class": strconv.FormatBool(settings.DefaultClass)}

	var objects []kube.Object
	if namespace != SystemNamespace {
		// The helper pod mounts a host path, which only this level allows. RKE2 exempts kube-system.
		objects = append(objects, namespaceObject(namespace, kube.Fields{rke2.EnforceLabel: string(profile.Privileged)}))
	}
	objects = append(objects, localPathAccess(namespace)...)
	objects = append(objects, config, localPathDeployment(namespace, cmp.Or(settings.Image, LocalPathImage)), class)
	for i := range objects {
		objects[i].Origin = "local-path"
	}
	return objects, nil
}

// localPathAccess creates a ServiceAccount, because the CIS profile stops the default one's token from being mounted.
func localPathAccess(namespace string) []kube.Object {
	read := []any{"get", "list", "watch"}
	manage := []any{"get", "list", "watch", "create", "update", "patch", "delete"}
	rule := func(group string, verbs []any, resources ...any) kube.Fields {
		return kube.Fields{"apiGroups": []any{group}, "resources": resources, "verbs": verbs}
	}
	grant := func(kind, within string, rules ...any) []kube.Object {
		return []kube.Object{
			object(rbacGroup+"/v1", kind, within, provisioner, kube.Fields{"rules": rules}),
			object(rbacGroup+"/v1", kind+"Binding", within, provisioner, kube.Fields{
				"roleRef":  kube.Fields{"apiGroup": rbacGroup, "kind": kind, "name": provisioner},
				"subjects": []any{kube.Fields{"kind": "ServiceAccount", "namespace": namespace, "name": provisioner}},
			}),
		}
	}
	objects := []kube.Object{object("v1", "ServiceAccount", namespace, provisioner, nil)}
	objects = append(objects, grant("Role", namespace, rule("", manage, "pods"))...)
	return append(objects, grant("ClusterRole", "",
		rule("", manage, "persistentvolumes"),
		rule("", read, "configmaps", "nodes", "persistentvolumeclaims", "pods", "pods/log"),
		rule("storage.k8s.io", read, "storageclasses"),
		rule("", []any{"create", "patch"}, "events"),
	)...)
}

func localPathConfig(namespace string, settings *profile.LocalPath) (kube.Object, error) {
	paths, err := json.Marshal(kube.Fields{"nodePathMap": []any{
		kube.Fields{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": []any{settings.ClaimRoot}},
	}})
	if err != nil {
		return kube.Object{}, err
	}
	// The provisioner adds the volumes, the command and the account.
	helper, err := kube.Encode([]kube.Object{object("v1", "Pod", "", "helper-pod", kube.Fields{"spec": kube.Fields{
		"containers": []any{kube.Fields{"name": "helper-pod", "image": cmp.Or(settings.HelperImage, LocalPathHelperImage), "imagePullPolicy": "IfNotPresent"}},
		// Deleting a volume must work on a node whose disk is full.
		"priorityClassName": "system-node-critical",
		"tolerations":       []any{kube.Fields{"key": "node.kubernetes.io/disk-pressure", "operator": "Exists", "effect": "NoSchedule"}},
	}})})
	return object("v1", "ConfigMap", namespace, provisionerConfig, kube.Fields{"data": kube.Fields{
		"config.json":    string(paths),
		"helperPod.yaml": string(helper),
		"setup":          "#!/bin/sh\nexec mkdir -p -m 0777 -- \"${VOL_DIR:?}\"\n",
		"teardown":       "#!/bin/sh\nexec rm -rf -- \"${VOL_DIR:?}\"\n",
	}}), err
}

func localPathDeployment(namespace, image string) kube.Object {
	const dir, nobody = "/etc/config", json.Number("65534")
	labels := kube.Fields{"app.kubernetes.io/name": provisioner}
	container := kube.Fields{
		"name": "provisioner", "image": image, "imagePullPolicy": "IfNotPresent",
		"command": []any{provisioner, "start", "--config", dir + "/config.json", "--configmap-name", provisionerConfig, "--service-account-name", provisioner},
		"env": []any{
			kube.Fields{"name": "POD_NAMESPACE", "valueFrom": kube.Fields{"fieldRef": kube.Fields{"fieldPath": "metadata.namespace"}}},
			kube.Fields{"name": "CONFIG_MOUNT_PATH", "value": dir},
		},
		"volumeMounts":    []any{kube.Fields{"name": "config", "mountPath": dir, "readOnly": true}},
		"securityContext": kube.Fields{"allowPrivilegeEscalation": false, "capabilities": kube.Fields{"drop": []any{"ALL"}}},
	}
	return object("apps/v1", "Deployment", namespace, provisioner, kube.Fields{"spec": kube.Fields{
		"selector": kube.Fields{"matchLabels": labels},
		"template": kube.Fields{"metadata": kube.Fields{"labels": labels}, "spec": kube.Fields{
			"serviceAccountName": provisioner,
			"securityContext":    kube.Fields{"runAsNonRoot": true, "runAsUser": nobody, "runAsGroup": nobody, "seccompProfile": kube.Fields{"type": "RuntimeDefault"}},
			"containers":         []any{container},
			"volumes":            []any{kube.Fields{"name": "config", "configMap": kube.Fields{"name": provisionerConfig}}},
		}},
	}})
}
