apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.{{ .Release.Name }}.example.com}
spec:
  group: {{ .Release.Name }}.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            {{- range until 200 }}
            field{{ . }}:
              type: string
              description: {{ repeat 4 "This field sets one of the many things that a widget can do. " }}
            {{- end }}
