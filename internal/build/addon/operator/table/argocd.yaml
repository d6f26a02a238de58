name: the Argo CD operator
source:
  repository: github.com/argoproj-labs/argocd-operator
  version: v0.18.0
  files: [common/defaults.go, controllers/argocd/util.go, controllers/argoutil/resource.go]
operator: ["{operator.repository} ~ argocd-operator$"]
let:
  name: ["{<image>}", "<base>"]
  version: ["{<version>}", "{default.<default>}"]
  argocd: ['{env.ARGOCD_IMAGE~^([^@]*?)(?::[^/@]*)?(?:@.*)?$}', quay.io/argoproj/argocd]
rules:
  - kinds: [argoproj.io/ArgoCD]
    for:
      - {image: spec.image, version: spec.version, variable: ARGOCD_IMAGE, base: "{argocd}", default: argocd, if: ""}
      - image: spec.redis.image
        version: spec.redis.version
        variable: ARGOCD_REDIS_IMAGE
        base: public.ecr.aws/docker/library/redis
        default: redis
        if: "!{spec.ha.enabled} == true && !{spec.redis.enabled} == false && !{spec.redis.remote}"
      - image: spec.redis.image
        version: spec.redis.version
        variable: ARGOCD_REDIS_HA_IMAGE
        base: public.ecr.aws/docker/library/redis
        default: redisHA
        if: "{spec.ha.enabled} == true"
      - image: spec.ha.redisProxyImage
        version: spec.ha.redisProxyVersion
        variable: ARGOCD_REDIS_HA_PROXY_IMAGE
        base: public.ecr.aws/docker/library/haproxy
        default: haproxy
        if: "{spec.ha.enabled} == true"
      - image: spec.sso.dex.image
        version: spec.sso.dex.version
        variable: ARGOCD_DEX_IMAGE
        base: ghcr.io/dexidp/dex
        default: dex
        if: "{spec.sso.provider} == dex"
    when: <if>
    image:
      - "!{<image>} && !{<version>} => {env.<variable>}"
      - "{version} ~ : => {name}@{version}"
      - "{name}:{version}"
    field: <image>
    remedy: set <image> and <version>
defaults:
  argocd:
    sha256:bbdb994007855fed9adfbef31cd58c49f867e652c0e16654bf6579ff037e13e2: [0.15.0]
    sha256:2815b045273dc14b271c40d01a75ae2efa88613c90300e778d5ad5171e2b0f7f: [0.16.0]
    sha256:db23e2148b3d8ebc7683707da6d0b0c376d194890691222cba5d164776ea8980: [0.17.0]
    sha256:05d68bf224df7cd39713012c19226a33c374f2f3bd65df7b9088349e4ac3e6a2: [0.18.0]
  redis:
    sha256:ddd16a9b1575a774c7e62956be8daa1de5b32cfb5c25b7a216aefed8e0919f9b: [0.16.0]
    sha256:1a34bdba051ecd8a58ec8a3cc460acef697a1605e918149cc53d920673c1a0a7: [0.17.0]
    sha256:08ad0b1d280850169a790dba1393ff7a90aef951fc19632cf4d3ce4f78e679ba: [0.18.0]
  redisHA:
    sha256:ddd16a9b1575a774c7e62956be8daa1de5b32cfb5c25b7a216aefed8e0919f9b: [0.16.0]
    sha256:1a34bdba051ecd8a58ec8a3cc460acef697a1605e918149cc53d920673c1a0a7: [0.17.0]
    sha256:08ad0b1d280850169a790dba1393ff7a90aef951fc19632cf4d3ce4f78e679ba: [0.18.0]
  haproxy:
    sha256:e11f034e651603f10a365e5ad5a0321825e18eded9620e40c4f4d6ae58419bfe: [0.16.0, 0.17.0, 0.18.0]
  dex:
    sha256:d5f887574312f606c61e7e188cfb11ddb33ff3bf4bd9f06e6b1458efca75f604: [0.15.0]
    sha256:b08a58c9731c693b8db02154d7afda798e1888dc76db30d34c4a0d0b8a26d913: [0.16.0, 0.17.0, 0.18.0]
