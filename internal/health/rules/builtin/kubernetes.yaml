# Kubernetes' own kinds, beyond the workloads.
apiVersion: v1
kind: List
items:
  - <<: &rule {apiVersion: statusfold.io/v1alpha1, kind: HealthRule}
    metadata: {name: horizontalpodautoscaler.autoscaling}
    spec:
      target: {apiGroup: autoscaling, kind: HorizontalPodAutoscaler}
      cases:
        - when: 'self.reason("ScalingActive") == "ScalingDisabled"'
          state: suspended
          condition: ScalingActive
        # It lost a race with another writer, and tries again.
        - when: >-
            self.condition("AbleToScale") == "False" &&
            (self.reason("AbleToScale").startsWith("Succeeded") || self.message("AbleToScale").contains("has been modified"))
          state: progressing
          afterPatience: degraded
          condition: AbleToScale
        - when: 'self.condition("AbleToScale") == "False"'
          state: degraded
          condition: AbleToScale
        # New Pods have no metrics for a minute or so.
        - when: >-
            self.condition("ScalingActive") == "False" &&
            self.message("ScalingActive").matches("did not receive metrics|no metrics returned|no pods returned")
          state: progressing
          afterPatience: degraded
          condition: ScalingActive
        - when: 'self.condition("ScalingActive") == "False"'
          state: degraded
          condition: ScalingActive
        - when: 'self.condition("AbleToScale") == "True"'
          state: healthy
          reason: AbleToScale
        - when: 'true'
          state: progressing
          afterPatience: unknown
          reason: NoStatus
          message: '"its controller has not reported on it"'
          since: 'self.metadata.creationTimestamp'
  - <<: *rule
    metadata: {name: poddisruptionbudget.policy}
    spec:
      target: {apiGroup: policy, kind: PodDisruptionBudget}
      cases:
        - when: 'self.?status.conditions.orValue([]).exists(c, c.?reason.orValue("") == "SyncFailed")'
          state: degraded
          reason: SyncFailed
          condition: DisruptionAllowed
        - when: '!self.current()'
          state: progressing
          afterPatience: unknown
          reason: OldGeneration
          message: '"its controller has not seen the latest spec"'
        - when: 'self.?status.expectedPods.orValue(-1) == 0'
          state: healthy
          reason: NoPods
          message: '"it selects no Pods"'
        # A rollout may dip below the budget. A drain only uses it up.
        - when: 'self.?status.currentHealthy.orValue(0) < self.?status.desiredHealthy.orValue(0)'
          state: progressing
          afterPatience: degraded
          reason: InsufficientPods
          message: '"%d Pods are healthy, and the budget needs %d".format([self.status.?currentHealthy.orValue(0), self.status.desiredHealthy])'
        - when: 'self.?status.desiredHealthy.hasValue()'
          state: healthy
          reason: WithinBudget
  - <<: *rule
    metadata: {name: persistentvolume}
    spec:
      target: {kind: PersistentVolume}
      cases:
        - when: 'self.?status.phase.orValue("") == "Released"'
          state: healthy
          reason: Released
          message: '"its claim has been deleted"'
        - when: 'self.?status.phase.orValue("") == "Pending"'
          state: progressing
          afterPatience: degraded
          reason: Pending
          message: '"it is not yet available"'
          since: 'self.metadata.creationTimestamp'
  # What is left in it is no problem until the deletion has taken too long.
  - <<: *rule
    metadata: {name: namespace}
    spec:
      target: {kind: Namespace}
      cases:
        - when: 'self.?status.phase.orValue("") == "Terminating"'
          state: progressing
          reason: Terminating
          message: '[self.message("NamespaceContentRemaining"), "it is being deleted"].filter(m, m != "")[0]'
  - <<: *rule
    metadata: {name: resourcequota}
    spec:
      target: {kind: ResourceQuota}
      cases:
        # A quota that is used up works as meant. What it refuses is degraded, and quotes it.
        - when: 'self.?status.hard.hasValue()'
          state: healthy
          reason: Enforced
  - <<: *rule
    metadata: {name: apiservice.apiregistration.k8s.io}
    spec:
      target: {apiGroup: apiregistration.k8s.io, kind: APIService}
      cases:
        # Its server may be starting, or be replaced.
        - when: 'self.condition("Available") == "False"'
          state: progressing
          afterPatience: degraded
          condition: Available
  - <<: *rule
    metadata: {name: customresourcedefinition.apiextensions.k8s.io}
    spec:
      target: {apiGroup: apiextensions.k8s.io, kind: CustomResourceDefinition}
      cases:
        - when: 'self.condition("NamesAccepted") == "False"'
          state: degraded
          reason: NamesNotAccepted
          condition: NamesAccepted
        - when: 'self.condition("Established") == "False" && self.reason("Established") == "Installing"'
          state: progressing
          afterPatience: degraded
          condition: Established
        - when: 'self.condition("Established") == "False"'
          state: degraded
          reason: NotEstablished
          condition: Established
        - when: 'self.condition("Terminating") == "True"'
          state: progressing
          condition: Terminating
        - when: 'self.condition("NonStructuralSchema") == "True"'
          state: degraded
          reason: NonStructuralSchema
          condition: NonStructuralSchema
        - when: 'self.condition("Established") == "True"'
          state: healthy
          reason: Established
  - <<: *rule
    metadata: {name: certificatesigningrequest.certificates.k8s.io}
    spec:
      target: {apiGroup: certificates.k8s.io, kind: CertificateSigningRequest}
      cases:
        - when: 'self.condition("Denied") == "True"'
          state: degraded
          condition: Denied
        - when: 'self.condition("Failed") == "True"'
          state: degraded
          condition: Failed
        - when: 'self.?status.certificate.hasValue()'
          state: healthy
          reason: Issued
        - when: 'self.condition("Approved") == "True"'
          state: progressing
          afterPatience: unknown
          reason: Approved
          condition: Approved
          message: '"it waits for its signer"'
        - when: 'true'
          state: progressing
          afterPatience: unknown
          reason: Pending
          message: '"it waits for approval"'
          since: 'self.metadata.creationTimestamp'
  - <<: *rule
    metadata: {name: flowschema.flowcontrol.apiserver.k8s.io}
    spec:
      target: {apiGroup: flowcontrol.apiserver.k8s.io, kind: FlowSchema}
      cases:
        - when: 'self.condition("Dangling") == "True"'
          state: degraded
          condition: Dangling
        - when: 'self.condition("Dangling") == "False"'
          state: healthy
          condition: Dangling
  - <<: *rule
    metadata: {name: volumeattachment.storage.k8s.io}
    spec:
      target: {apiGroup: storage.k8s.io, kind: VolumeAttachment}
      cases:
        # A volume that moves between Nodes fails to attach until it is free.
        - when: 'self.?status.attachError.hasValue()'
          state: progressing
          afterPatience: degraded
          reason: AttachError
          message: 'self.?status.attachError.message.orValue("")'
          since: 'self.metadata.creationTimestamp'
        - when: 'self.?status.detachError.hasValue()'
          state: progressing
          afterPatience: degraded
          reason: DetachError
          message: 'self.?status.detachError.message.orValue("")'
        - when: 'self.?status.attached.orValue(false)'
          state: healthy
          reason: Attached
        - when: 'true'
          state: progressing
          afterPatience: degraded
          reason: Attaching
          message: >-
            "the driver " + self.?spec.attacher.orValue("") + " has yet to attach the volume " +
            self.?spec.source.persistentVolumeName.orValue("") + " to Node " + self.?spec.nodeName.orValue("")
          since: 'self.metadata.creationTimestamp'
  - <<: *rule
    metadata: {name: validatingadmissionpolicy.admissionregistration.k8s.io}
    spec:
      target: {apiGroup: admissionregistration.k8s.io, kind: ValidatingAdmissionPolicy}
      cases:
        - when: 'size(self.?status.typeChecking.expressionWarnings.orValue([])) > 0'
          state: unknown
          reason: TypeCheckWarning
          message: 'self.status.typeChecking.expressionWarnings[0].warning'
  - <<: *rule
    metadata: {name: volumesnapshot.snapshot.storage.k8s.io}
    spec:
      target: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot}
      cases: &volumesnapshot
        # An error from an earlier try may stay.
        - when: 'self.?status.readyToUse.orValue(false)'
          state: healthy
          reason: ReadyToUse
  - {<<: *rule, metadata: {name: volumesnapshotcontent.snapshot.storage.k8s.io}, spec: {target: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshotContent}, cases: *volumesnapshot}}
