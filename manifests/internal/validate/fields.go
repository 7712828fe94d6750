package validate

// verdict is what the agent does about a field that is set.
type verdict uint8

const (
	// honoured fields work. The fields inside one have rules of their own.
	honoured verdict = iota + 1
	// harmless fields get a warning, and stay in the pod.
	harmless
	// refused fields are errors.
	refused
)

// rule covers some fields of one type.
type rule struct {
	verdict verdict
	// fields are separated by spaces. In "name=a|b", a and b are the values, as
	// JSON, that ask for what the agent does anyway and so need no report.
	fields string
	// reason completes "not supported, ignored: " or "not supported yet: ".
	reason string
}

const (
	oneMachine  = "there is one machine and no scheduler"
	noCluster   = "there is no API server"
	runsLooser  = "the pod would run without this restriction"
	runsWrongly = "the pod would run wrongly without it"
	wrongUser   = "the pod would run as another user or group"
	linuxOnly   = "it applies only to Windows"

	defaultProfile = `={"type":"RuntimeDefault"}`
)

// rules classifies every field of a v1 Pod, by the name of the Go type that
// has it. To bring a field into use, move it to an honoured rule.
var rules = map[string][]rule{
	"Pod": {{honoured, "apiVersion kind metadata spec", ""}},
	"ObjectMeta": {
		{honoured, "name namespace uid labels annotations", ""},
		{harmless, "generateName ownerReferences finalizers", noCluster},
	},
	"PodSpec": {
		{honoured, "containers volumes restartPolicy terminationGracePeriodSeconds securityContext", ""},
		{harmless, "nodeName nodeSelector affinity={} tolerations topologySpreadConstraints schedulerName schedulingGroup " +
			"priority=0 priorityClassName preemptionPolicy overhead evictionResponders", oneMachine},
		{harmless, "serviceAccountName serviceAccount automountServiceAccountToken=false readinessGates", noCluster},
		{harmless, "enableServiceLinks=false", "no service variables are set"},
		{harmless, "hostname hostnameOverride subdomain setHostnameAsFQDN=false", "the host name comes from the pod's name"},
		{harmless, "imagePullSecrets", "pulls use the credentials in Docker's config.json"},
		{refused, "activeDeadlineSeconds hostUsers=true runtimeClassName resources={} schedulingGates", runsLooser},
		{refused, "initContainers ephemeralContainers hostNetwork hostPID hostIPC shareProcessNamespace=false hostAliases " +
			`dnsPolicy="ClusterFirst"|"ClusterFirstWithHostNet"|"Default" dnsConfig={} os={"name":"linux"} resourceClaims`, runsWrongly},
	},
	"PodSecurityContext": {
		{harmless, "windowsOptions={}", linuxOnly},
		{harmless, "fsGroupChangePolicy seLinuxChangePolicy", "volumes keep their owners and labels"},
		{refused, `runAsUser runAsGroup fsGroup supplementalGroups supplementalGroupsPolicy="Merge"`, wrongUser},
		{refused, "runAsNonRoot=false seLinuxOptions={}", runsLooser},
		{refused, "sysctls seccompProfile" + defaultProfile + " appArmorProfile" + defaultProfile, runsWrongly},
	},
	"Volume": {
		{honoured, "name emptyDir hostPath", ""},
		{refused, "configMap secret downwardAPI projected persistentVolumeClaim ephemeral image csi nfs iscsi fc gitRepo " +
			"glusterfs rbd cephfs cinder flexVolume flocker quobyte portworxVolume scaleIO storageos photonPersistentDisk " +
			"vsphereVolume gcePersistentDisk awsElasticBlockStore azureDisk azureFile", "use an emptyDir or a hostPath"},
	},
	"EmptyDirVolumeSource": {
		{refused, `sizeLimit="0" mode`, runsLooser},
		{refused, "medium", "the data would be written to disk"},
	},
	"HostPathVolumeSource": {{honoured, "path type", ""}},
	"Container": {
		{honoured, "name image imagePullPolicy command args workingDir env ports resources volumeMounts " +
			"livenessProbe lifecycle securityContext", ""},
		{harmless, "readinessProbe startupProbe", "a container counts as ready once it runs"},
		{harmless, "terminationMessagePath terminationMessagePolicy", "termination messages are not collected"},
		{harmless, "resizePolicy", "a change of resources replaces the container"},
		{harmless, "stdin stdinOnce tty", "the container gets no input or terminal, so a bare shell exits at once"},
		{refused, "envFrom volumeDevices restartPolicy restartPolicyRules", runsWrongly},
	},
	"ContainerPort": {{honoured, "name containerPort hostPort hostIP protocol", ""}},
	"EnvVar": {
		{honoured, "name value", ""},
		{refused, "valueFrom", runsWrongly},
	},
	"ResourceRequirements": {
		{honoured, "limits requests", ""},
		{refused, "claims", runsWrongly},
	},
	"VolumeMount": {
		{honoured, "name mountPath readOnly", ""},
		{refused, "subPath subPathExpr", "the whole volume would be mounted"},
		{refused, `recursiveReadOnly="Disabled" bindMountOptions`, runsLooser},
		{refused, `mountPropagation="None"`, runsWrongly},
	},
	"SecurityContext": {
		{honoured, "privileged", ""},
		{harmless, "windowsOptions={}", linuxOnly},
		{refused, "runAsUser runAsGroup", wrongUser},
		{refused, "runAsNonRoot=false readOnlyRootFilesystem=false allowPrivilegeEscalation=true seLinuxOptions={}", runsLooser},
		{refused, "capabilities={}", "the container would keep the runtime's default capabilities"},
		{refused, `procMount="Default" seccompProfile` + defaultProfile + " appArmorProfile" + defaultProfile, runsWrongly},
	},
	"Probe": {
		{honoured, "exec httpGet tcpSocket initialDelaySeconds timeoutSeconds periodSeconds successThreshold " +
			"failureThreshold terminationGracePeriodSeconds", ""},
		{refused, "grpc", "use exec, httpGet or tcpSocket"},
	},
	"Lifecycle": {
		{honoured, "postStart preStop", ""},
		{refused, "stopSignal", "the container would get its image's stop signal"},
	},
	"LifecycleHandler": {
		{honoured, "exec httpGet", ""},
		{refused, "sleep tcpSocket", "use exec or httpGet"},
	},
	"ExecAction": {{honoured, "command", ""}},
	"HTTPGetAction": {
		{honoured, "path port host scheme httpHeaders", ""},
		{refused, `protocol="HTTP1"`, "requests are made with HTTP/1.1"},
	},
	"HTTPHeader":      {{honoured, "name value", ""}},
	"TCPSocketAction": {{honoured, "port host", ""}},
}
