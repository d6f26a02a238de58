package imageref

import (
	"slices"
	"strings"
)

// official lists the official images of Docker Hub that are commonly run in clusters.
var official = strings.Fields(`
	almalinux alpine amazoncorretto amazonlinux bash busybox caddy cassandra centos clickhouse consul couchdb debian
	docker eclipse-mosquitto eclipse-temurin elasticsearch fedora flink fluentd golang haproxy httpd influxdb kibana kong
	logstash mariadb memcached mongo mysql nats neo4j nginx node openjdk perl php postgres python rabbitmq redis registry
	rockylinux ruby solr spark telegraf tomcat traefik ubuntu varnish vault wordpress zookeeper`)

// IsOfficial reports whether r is a well-known official image of Docker Hub, whose single name, such as redis, is whole.
func (r Reference) IsOfficial() bool {
	name, inLibrary := strings.CutPrefix(r.Canonical().Name(), DockerHub+"/library/")
	return inLibrary && slices.Contains(official, name)
}
