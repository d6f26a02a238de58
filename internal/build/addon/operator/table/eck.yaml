name: ECK
source:
  repository: github.com/elastic/cloud-on-k8s
  version: v3.5.0
  files: [pkg/controller/common/container/container.go, pkg/controller/common/stackmon/sidecar.go, cmd/manager/main.go]
operator: ["{operator.repository} ~ eck-operator(-ubi8?|-fips)*$"]
config: eck.yaml
let:
  registry: ["{flag.container-registry}", "{env.CONTAINER_REGISTRY}", "{config.container-registry}", docker.elastic.co]
  directory: ["{flag.container-repository}", "{env.CONTAINER_REPOSITORY}", "{config.container-repository}", <directory>]
  ubi: ["{flag.ubi-only}", "{env.UBI_ONLY}", "{config.ubi-only}"]
  chosen: ["{ubi} == true => -ubi", "{flag.container-suffix}", "{env.CONTAINER_SUFFIX}", "{config.container-suffix}"]
  suffix:
    - "!{chosen} == -ubi => {chosen}"
    - "!{chosen} =>"
    - "{spec.version} is >=9 =>"
    - "{spec.version} is <7.17.16 || 8.0 - 8.11 => -ubi8"
    - -ubi
  standard: ["{registry}/{directory}/<name>{suffix?}:{spec.version}"]
  beat: ["{spec.type~^((?:file|metric|heart|audit|journal|packet)beat)$}"]
  agents: ["{spec.version} is <9 => beats", elastic-agent]
  own:
    - "{spec.podTemplate.spec.containers[name=<container>].image}"
    - "{spec.daemonSet.podTemplate.spec.containers[name=<container>].image}"
    - "{spec.deployment.podTemplate.spec.containers[name=<container>].image}"
    - "{spec.statefulSet.podTemplate.spec.containers[name=<container>].image}"
    - "{spec.image}"
rules:
  - kinds: [elasticsearch.k8s.elastic.co/Elasticsearch]
    for: [{directory: elasticsearch, name: elasticsearch}]
    each: spec.nodeSets
    image: ["{item.podTemplate.spec.containers[name=elasticsearch].image}", "{spec.image}", "{standard}"]
    pullPolicy: ["{item.podTemplate.spec.containers[name=elasticsearch].imagePullPolicy}"]
    field: spec.image
  - kinds: [<kind>]
    for:
      - {kind: kibana.k8s.elastic.co/Kibana, directory: kibana, name: kibana, container: kibana}
      - {kind: apm.k8s.elastic.co/ApmServer, directory: apm, name: apm-server, container: apm-server}
      - {kind: logstash.k8s.elastic.co/Logstash, directory: logstash, name: logstash, container: logstash}
      - {kind: agent.k8s.elastic.co/Agent, directory: "{agents}", name: elastic-agent, container: agent}
      - {kind: beat.k8s.elastic.co/Beat, directory: beats, name: "{beat}", container: $beat}
      - kind: enterprisesearch.k8s.elastic.co/EnterpriseSearch
        directory: enterprise-search
        name: enterprise-search
        container: enterprise-search
    image: ["{own}", "{standard}"]
    field: spec.image
  - kinds:
      - elasticsearch.k8s.elastic.co/Elasticsearch
      - kibana.k8s.elastic.co/Kibana
      - logstash.k8s.elastic.co/Logstash
      - beat.k8s.elastic.co/Beat
    for: [{directory: beats, name: metricbeat, part: metrics}, {directory: beats, name: filebeat, part: logs}]
    when: "{spec.monitoring.<part>.elasticsearchRefs}"
    image: ["{standard}"]
    remedy: remove spec.monitoring.<part>
