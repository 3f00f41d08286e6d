apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.kube-inventory.dev
spec:
  group: kube-inventory.dev
  scope: Namespaced
  names:
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }
        - { name: Revision, type: string, jsonPath: .status.revision }
        - { name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message' }
        - { name: Suspended, type: boolean, jsonPath: .spec.suspend, priority: 1 }
        - { name: Inventory, type: string, jsonPath: .status.inventory.name, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A set of manifests that is kept applied, and pruned and deleted from a ledger.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              description: What to apply, and how.
              type: object
              required: [source]
              x-kubernetes-validations:
                - rule: >-
                    !has(self.source.chart) || !has(self.render) || !(has(self.render.kustomize) || has(self.render.openshiftTemplate))
                  message: a chart is rendered by helm; to change its objects, use patches
              properties:
                source:
                  description: Where the manifests come from. Exactly one field.
                  type: object
                  x-kubernetes-validations:
                    - rule: '[has(self.inline), has(self.configMap), has(self.git), has(self.chart)].exists_one(x, x)'
                      message: set exactly one of inline, configMap, git and chart
                  properties:
                    inline:
                      description: Manifests as YAML or JSON text.
                      type: string
                    configMap:
                      description: A ConfigMap in the Bundle's namespace. Each key is a file.
                      type: object
                      required: [name]
                      properties:
                        name: &name
                          type: string
                          maxLength: 253
                          pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                    git:
                      description: A git repository.
                      type: object
                      required: [url]
                      properties:
                        url:
                          description: An https, http, ssh or git URL, with no credentials in it.
                          type: string
                          minLength: 1
                          maxLength: 2048
                        ref:
                          description: A branch, a tag or a full commit ID. By default, the default branch.
                          type: string
                          maxLength: 255
                        path:
                          description: A folder or a file in the repository. By default, its root.
                          type: string
                          maxLength: 1024
                        secretName:
                          <<: *name
                          description: >-
                            A Secret in the Bundle's namespace, with username and password, or ssh-privatekey and known_hosts, and optionally ca.crt.
                    chart:
                      description: A Helm chart in a repository or an OCI registry. It is rendered by helm.
                      type: object
                      required: [repository, name]
                      properties:
                        repository:
                          description: An https, http or oci URL, without the chart's name and with no credentials in it.
                          type: string
                          minLength: 1
                          maxLength: 2048
                        name:
                          description: The chart's name.
                          type: string
                          minLength: 1
                          maxLength: 253
                        version:
                          description: A version, or a range such as 6.x. By default, the latest.
                          type: string
                          maxLength: 255
                        secretName:
                          <<: *name
                          description: A Secret in the Bundle's namespace, with username and password, or ca.crt, or all three.
                render:
                  description: How the source becomes manifests. At most one field; none means plain manifests.
                  type: object
                  x-kubernetes-validations:
                    - rule: >-
                        [has(self.kustomize), has(self.helm), has(self.openshiftTemplate)].filter(x, x).size() <= 1
                      message: set at most one of kustomize, helm and openshiftTemplate
                  properties:
                    kustomize:
                      description: Run kustomize build.
                      type: object
                    helm:
                      description: Run helm template.
                      type: object
                      properties:
                        values:
                          description: Values that override the chart's, valuesFiles and valuesFrom.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFiles:
                          description: >-
                            Files of values in the source, relative to the chart's folder or else to the source's root. A later one overrides an earlier one.
                          type: array
                          maxItems: 32
                          items: { type: string, minLength: 1, maxLength: 1024 }
                        valuesFrom:
                          description: >-
                            Values in ConfigMaps and Secrets of the Bundle's namespace, which are watched. They override valuesFiles, and a later one overrides an earlier one.
                          type: array
                          maxItems: 32
                          items:
                            type: object
                            required: [kind, name]
                            properties:
                              kind: { type: string, enum: [ConfigMap, Secret] }
                              name: *name
                              key:
                                description: The key that holds the values, as YAML. By default, values.yaml.
                                type: string
                                minLength: 1
                                maxLength: 253
                        lookup:
                          description: Let the chart's lookup function read the cluster as the Bundle's account.
                          type: boolean
                        releaseName:
                          <<: *name
                          description: The chart's .Release.Name. By default, the Bundle's name.
                          maxLength: 53
                        kubeVersion:
                          description: The chart's .Capabilities.KubeVersion. By default, the cluster's.
                          type: string
                          maxLength: 64
                        apiVersions:
                          description: Additions to the cluster's API versions, for .Capabilities.APIVersions.
                          type: array
                          maxItems: 256
                          items: { type: string, maxLength: 320 }
                    openshiftTemplate:
                      description: Process the OpenShift Templates in the source.
                      type: object
                      properties:
                        parameters:
                          description: Values for the Templates' parameters.
                          type: object
                          additionalProperties: { type: string }
                patches:
                  description: Patches for the rendered objects, as in a kustomization.
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [patch]
                    properties:
                      patch:
                        description: A strategic merge patch or a JSON patch, as YAML or JSON text.
                        type: string
                        minLength: 1
                      target:
                        description: The objects to patch. By default, the one that a strategic merge patch names.
                        type: object
                        properties:
                          group: { type: string }
                          version: { type: string }
                          kind: { type: string }
                          name: { type: string }
                          namespace: { type: string }
                          labelSelector: { type: string }
                          annotationSelector: { type: string }
                      options:
                        description: Whether a strategic merge patch may change an object's name or kind.
                        type: object
                        properties:
                          allowNameChange: { type: boolean }
                          allowKindChange: { type: boolean }
                targetNamespace: &namespace
                  description: The namespace of the objects that name none, and of a chart's release. By default, the Bundle's.
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                dependsOn:
                  description: Bundles that must be Ready before a rollout of this one starts. They are read as the Bundle's account.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: *name
                      namespace:
                        <<: *namespace
                        description: By default, this Bundle's.
                serviceAccountName:
                  <<: *name
                  description: The ServiceAccount, in the Bundle's namespace, whose rights apply the members.
                  default: default
                interval:
                  description: How often the source is read again, such as 30s, 5m or 1h30m.
                  type: string
                  default: 5m
                  maxLength: 32
                  pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s')
                      message: must be at least 1s
                wait:
                  description: Report Ready, and prune, only when every member is ready.
                  type: boolean
                prune:
                  description: Delete members that are no longer in the source.
                  type: boolean
                  default: true
                pruneFirst:
                  description: Prune before applying, to free a port, host or quota that a new member needs.
                  type: boolean
                adopt:
                  description: Take over existing objects that no inventory owns.
                  type: boolean
                  default: false
                suspend:
                  description: Stop applying. Deleting the Bundle still works.
                  type: boolean
                  default: false
                deletionPolicy:
                  description: Whether deleting the Bundle deletes its members or leaves them running.
                  type: string
                  enum: [Delete, Retain]
                  default: Delete
            status:
              description: What the operator last did.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status is about.
                  type: integer
                  format: int64
                revision:
                  description: The commit, the chart's version and digest, or a hash of the source, that was last applied in full.
                  type: string
                inventory:
                  description: The inventory that lists the members.
                  type: object
                  properties:
                    namespace: { type: string }
                    name: { type: string }
                conditions:
                  description: Ready says whether the members are applied, and if not, why.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
