package validate

// verdict is what the agent does about a field that is set.
type verdict uint8

const (
	// honoured fields work. The fields inside one have rules of their own.
	honoured verdict = iota + 1
	// harmless fields get a warning, and stay in the object.
	harmless
	// unused fields are harmless, and too common for each use to get a warning.
	unused
	// pending fields are errors, but could work on one machine.
	pending
	// refused fields are errors for good.
	refused
)

// rule covers some fields of one type.
type rule struct {
	verdict verdict
	// fields are separated by spaces. In "name=a|b", a and b are the values, as
	// JSON, that ask for what the agent does anyway and so need no report.
	fields string
	// reason completes "not supported".
	reason string
}

const (
	oneMachine  = "there is one machine and no scheduler"
	noCluster   = "there is no API server"
	noDrivers   = "there are no resource drivers; reach a device with a hostPath of type CharDevice"
	runsLooser  = "the pod would run without this restriction"
	runsWrongly = "the pod would run wrongly without it"
	noLabels    = "the container would get the runtime's default SELinux label"
	noAppArmor  = "the container would get the runtime's default AppArmor profile"
	wrongOwner  = "the files would have another owner; use fsGroup"
	openToAll   = "the port would be open to every client; restrict it in the host's firewall, or with the annotation " + HostIP
	ownAddress  = "the agent chooses the address; reach the Service by its name"
	noAliases   = "a Service cannot stand for another name; give the pods that name, or use hostAliases"
	linuxOnly   = "it applies only to Windows"

	plainScheduler = "the scheduler goes by host ports, CPU and memory alone; nodeName chooses a machine"

	defaultProfile = `={"type":"RuntimeDefault"}`
)

func works(fields string) rule {
	return rule{verdict: honoured, fields: fields}
}

// rules classifies every field of the kinds that the agent keeps, by the name
// of the Go type that has it. docs/fields.md must agree.
var rules = map[string][]rule{
	"Pod":                   {works("apiVersion kind metadata spec")},
	"ConfigMap":             {works("apiVersion kind metadata data binaryData immutable")},
	"Secret":                {works("apiVersion kind metadata data stringData type immutable")},
	"PersistentVolumeClaim": {works("apiVersion kind metadata spec")},
	"ObjectMeta": {
		works("name namespace uid labels annotations"),
		{harmless, "generateName ownerReferences finalizers", noCluster},
	},
	"PersistentVolumeClaimSpec": {
		works("accessModes storageClassName resources volumeMode"),
		{harmless, "volumeName selector={} volumeAttributesClassName", "the claim gets a directory of its own, not a PersistentVolume; use a hostPath for data that exists"},
		{refused, "dataSource dataSourceRef", "the claim would start empty; copy the data into its directory"},
	},
	"VolumeResourceRequirements": {
		works("requests"),
		{refused, "limits", "a claim is a plain directory, which nothing keeps from growing"},
	},

	"Deployment":            {works("apiVersion kind metadata spec")},
	"ReplicaSet":            {works("apiVersion kind metadata spec")},
	"ReplicationController": {works("apiVersion kind metadata spec")},
	"DaemonSet":             {works("apiVersion kind metadata spec")},
	"StatefulSet":           {works("apiVersion kind metadata spec")},
	"Job":                   {works("apiVersion kind metadata spec")},
	"CronJob":               {works("apiVersion kind metadata spec")},
	"Service":               {works("apiVersion kind metadata spec")},

	"PodTemplateSpec":           {works("metadata spec")},
	"LabelSelector":             {works("matchLabels matchExpressions")},
	"LabelSelectorRequirement":  {works("key operator values")},
	"ReplicaSetSpec":            {works("replicas selector template minReadySeconds")},
	"ReplicationControllerSpec": {works("replicas selector template minReadySeconds")},
	"DeploymentSpec": {
		works("replicas selector template minReadySeconds strategy progressDeadlineSeconds paused"),
		{verdict: unused, fields: "revisionHistoryLimit"},
	},
	"DeploymentStrategy":      {works("type rollingUpdate")},
	"RollingUpdateDeployment": {works("maxSurge maxUnavailable")},
	"DaemonSetSpec": {
		works("selector template minReadySeconds updateStrategy"),
		{verdict: unused, fields: "revisionHistoryLimit"},
	},
	"DaemonSetUpdateStrategy": {works("type rollingUpdate")},
	"RollingUpdateDaemonSet":  {works("maxSurge maxUnavailable")},
	"StatefulSetSpec": {
		works("replicas selector template minReadySeconds serviceName podManagementPolicy updateStrategy ordinals " +
			"volumeClaimTemplates persistentVolumeClaimRetentionPolicy"),
		{verdict: unused, fields: "revisionHistoryLimit"},
	},
	"StatefulSetUpdateStrategy":        {works("type rollingUpdate")},
	"RollingUpdateStatefulSetStrategy": {works("partition"), {harmless, "maxUnavailable=1", "pods are replaced one at a time"}},
	"StatefulSetOrdinals":              {works("start")},
	"StatefulSetPersistentVolumeClaimRetentionPolicy": {
		{harmless, `whenDeleted="Retain" whenScaled="Retain"`, "a claim's data is never deleted for you"},
	},
	"JobSpec": {
		works("template completions parallelism completionMode backoffLimit activeDeadlineSeconds ttlSecondsAfterFinished suspend"),
		{harmless, "selector manualSelector=false", "a Job has the pods that it made, whatever their labels"},
		{harmless, `podReplacementPolicy="Failed"`, "a pod is gone before its replacement starts"},
		{harmless, "scheduling", oneMachine},
		{pending, "podFailurePolicy backoffLimitPerIndex maxFailedIndexes", "every failure would count against backoffLimit alike"},
		{pending, "successPolicy", "the Job would run until it has all its completions"},
		{refused, `managedBy="kubernetes.io/job-controller"`, "there is no other controller to run the Job"},
	},
	"CronJobSpec": {works("schedule timeZone concurrencyPolicy startingDeadlineSeconds suspend jobTemplate " +
		"successfulJobsHistoryLimit failedJobsHistoryLimit")},
	"JobTemplateSpec": {works("spec"), {verdict: unused, fields: "metadata"}},

	"ServiceSpec": {
		works("type selector ports clusterIP publishNotReadyAddresses"),
		{harmless, "clusterIPs", ownAddress},
		{harmless, `loadBalancerIP loadBalancerClass healthCheckNodePort allocateLoadBalancerNodePorts=true|false`,
			"the ports are published on the host; choose its address with the annotation " + HostIP},
		{harmless, `ipFamilies=["IPv4"] ipFamilyPolicy="SingleStack"|"PreferDualStack"`, "a Service has one IPv4 address"},
		{harmless, `externalTrafficPolicy="Cluster" internalTrafficPolicy="Cluster" trafficDistribution`, "every pod is on this machine, and all traffic takes the same way"},
		{harmless, "sessionAffinityConfig", "there is no session affinity"},
		{pending, `sessionAffinity="None"`, "a client's connections would be spread over all the pods"},
		{refused, "externalName", noAliases},
		{refused, "externalIPs", "use type LoadBalancer, and name the host's address in the annotation " + HostIP},
		{refused, "loadBalancerSourceRanges", openToAll},
	},
	"ServicePort": {works("name port targetPort nodePort protocol"), {verdict: unused, fields: "appProtocol"}},

	"PodSpec": {
		works("containers initContainers volumes restartPolicy terminationGracePeriodSeconds activeDeadlineSeconds securityContext " +
			"hostNetwork hostPID hostIPC shareProcessNamespace hostname hostAliases dnsPolicy dnsConfig imagePullSecrets subdomain enableServiceLinks"),
		{harmless, `nodeName nodeSelector affinity={} tolerations topologySpreadConstraints schedulerName="default-scheduler" schedulingGroup ` +
			`priority=0 priorityClassName preemptionPolicy="PreemptLowerPriority" overhead evictionResponders`, oneMachine},
		{harmless, `serviceAccountName="default" serviceAccount="default" automountServiceAccountToken=false readinessGates`, noCluster},
		{harmless, "hostnameOverride setHostnameAsFQDN=false", "the host name is spec.hostname or the pod's name, with no domain"},
		{pending, "hostUsers=true runtimeClassName", runsLooser},
		{pending, "resources={}", "set the requests and limits on each container"},
		{refused, "schedulingGates", "nothing would lift the gate; keep the file out of the directory until the pod should run"},
		{refused, "ephemeralContainers", "they cannot be part of a new pod; list the container under containers"},
		{refused, `os={"name":"linux"}`, "only Linux pods run"},
		{refused, "resourceClaims", noDrivers},
	},
	"HostAlias":            {works("ip hostnames")},
	"PodDNSConfig":         {works("nameservers searches options")},
	"PodDNSConfigOption":   {works("name value")},
	"LocalObjectReference": {works("name")},

	"PodSecurityContext": {
		works("runAsUser runAsGroup runAsNonRoot supplementalGroups fsGroup fsGroupChangePolicy seccompProfile sysctls"),
		{harmless, "windowsOptions={}", linuxOnly},
		{harmless, "seLinuxChangePolicy", "volumes keep their SELinux labels"},
		{pending, `supplementalGroupsPolicy="Merge"`, "the user would keep the groups that the image gives it"},
		{pending, "seLinuxOptions={}", noLabels},
		{pending, "appArmorProfile" + defaultProfile, noAppArmor},
	},
	"SecurityContext": {
		works("privileged runAsUser runAsGroup runAsNonRoot capabilities readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile"),
		{harmless, "windowsOptions={}", linuxOnly},
		{pending, "seLinuxOptions={}", noLabels},
		{pending, "appArmorProfile" + defaultProfile, noAppArmor},
		{pending, `procMount="Default"`, "parts of /proc would stay masked"},
	},
	"Capabilities":   {works("add drop")},
	"SeccompProfile": {works("type localhostProfile")},
	"Sysctl":         {works("name value")},

	"Volume": {
		works("name emptyDir hostPath configMap secret downwardAPI projected persistentVolumeClaim"),
		{pending, "ephemeral", "use an emptyDir or a persistentVolumeClaim"},
		{pending, "image", "copy the files to an emptyDir in an init container"},
		{refused, "gitRepo", "clone into an emptyDir in an init container"},
		{refused, "csi nfs iscsi fc glusterfs rbd cephfs cinder flexVolume flocker quobyte portworxVolume scaleIO storageos photonPersistentDisk " +
			"vsphereVolume gcePersistentDisk awsElasticBlockStore azureDisk azureFile", "there are no storage drivers; mount it on the host and use a hostPath"},
	},
	"EmptyDirVolumeSource": {
		works("medium sizeLimit"),
		{pending, "mode", runsLooser},
	},
	"HostPathVolumeSource":              {works("path type")},
	"PersistentVolumeClaimVolumeSource": {works("claimName readOnly")},
	"ConfigMapVolumeSource":             {works("name items defaultMode optional"), {pending, "defaultUser", wrongOwner}},
	"SecretVolumeSource":                {works("secretName items defaultMode optional"), {pending, "defaultUser", wrongOwner}},
	"DownwardAPIVolumeSource":           {works("items defaultMode"), {pending, "defaultUser", wrongOwner}},
	"ProjectedVolumeSource":             {works("sources defaultMode"), {pending, "defaultUser", wrongOwner}},
	"VolumeProjection": {
		works("configMap secret downwardAPI"),
		{refused, "serviceAccountToken clusterTrustBundle podCertificate", "there is no API server to supply it; put the file in a Secret"},
	},
	"ConfigMapProjection":   {works("name items optional")},
	"SecretProjection":      {works("name items optional")},
	"DownwardAPIProjection": {works("items")},
	"KeyToPath":             {works("key path mode"), {pending, "user", wrongOwner}},
	"DownwardAPIVolumeFile": {works("path fieldRef resourceFieldRef mode"), {pending, "user", wrongOwner}},

	"Container": {
		works("name image imagePullPolicy command args workingDir env envFrom ports resources volumeMounts restartPolicy " +
			"startupProbe readinessProbe livenessProbe lifecycle securityContext terminationMessagePath terminationMessagePolicy stdin stdinOnce tty"),
		{harmless, "resizePolicy", "a change of resources replaces the container"},
		{pending, "restartPolicyRules", "the container would restart whatever its exit code"},
		{refused, "volumeDevices", "a claim is a directory; mount a hostPath of type BlockDevice"},
	},
	"ContainerPort": {works("name containerPort hostPort hostIP protocol")},
	"EnvVar":        {works("name value valueFrom")},
	"EnvVarSource": {
		works("configMapKeyRef secretKeyRef fieldRef resourceFieldRef"),
		{pending, "fileKeyRef", "the variable would not be set"},
	},
	"ConfigMapKeySelector":  {works("name key optional")},
	"SecretKeySelector":     {works("name key optional")},
	"ObjectFieldSelector":   {works("apiVersion fieldPath")},
	"ResourceFieldSelector": {works("containerName resource divisor")},
	"EnvFromSource":         {works("prefix configMapRef secretRef")},
	"ConfigMapEnvSource":    {works("name optional")},
	"SecretEnvSource":       {works("name optional")},
	"ResourceRequirements": {
		works("limits requests"),
		{refused, "claims", noDrivers},
	},
	"VolumeMount": {
		works("name mountPath readOnly subPath subPathExpr mountPropagation"),
		{pending, `recursiveReadOnly="Disabled" bindMountOptions`, runsLooser},
	},

	"Probe": {works("exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds successThreshold " +
		"failureThreshold terminationGracePeriodSeconds")},
	"Lifecycle": {
		works("postStart preStop"),
		{pending, "stopSignal", "the container would get its image's stop signal"},
	},
	"LifecycleHandler": {
		works("exec httpGet sleep"),
		{refused, "tcpSocket", "such a hook fails in Kubernetes too; use exec, httpGet or sleep"},
	},
	"ExecAction": {works("command")},
	"HTTPGetAction": {
		works("path port host scheme httpHeaders"),
		{pending, `protocol="HTTP1"`, "requests are made with HTTP/1.1"},
	},
	"HTTPHeader":      {works("name value")},
	"TCPSocketAction": {works("port host")},
	"GRPCAction":      {works("port service"), {pending, `mode="Plaintext"`, "the probe connects without TLS"}},
	"SleepAction":     {works("seconds")},
}
