package peers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	rocketSources = "rocketmq"

	nameServerSettings = "bindAddress=127.0.0.1\nlistenPort=%d\n"
	// Fast failure would refuse requests that queue for 200 ms, and a refusal ends the run.
	brokerSettings = nameServerSettings + `namesrvAddr=%s
brokerIP1=127.0.0.1
brokerIP2=127.0.0.1
flushDiskType=%s
brokerFastFailureEnable=false
osPageCacheBusyTimeOutMills=30000
`
)

type rocketMQ struct {
	load.System
	site               *site.Site
	classPath          string
	nameServer, broker *net.TCPAddr
}

// RocketMQWith takes the broker's flushDiskType.
func RocketMQWith(flush string) func(*site.Site, load.Shape) (*load.System, error) {
	return func(s *site.Site, _ load.Shape) (*load.System, error) { return startRocketMQ(s, flush) }
}

func startRocketMQ(s *site.Site, flush string) (_ *load.System, err error) {
	r := &rocketMQ{site: s, System: load.System{MinWarmup: s.Options.JavaWarmup}}
	r.DriveBy(s, r.driverCommand)
	if r.classPath, err = site.Once(rocketSources, func(classes string) (string, error) { return compileDriver(s, classes) }); err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(s.Dir, "hosts"), []byte("127.0.0.1 localhost "+hostname+"\n"), 0o600); err != nil {
		return nil, err
	}
	if r.nameServer, err = site.FreeAddress(); err != nil {
		return nil, err
	}
	err = r.startServer("namesrv.NamesrvStartup", r.nameServer, fmt.Sprintf(nameServerSettings, r.nameServer.Port), "-Xmx256m")
	if err != nil {
		return nil, err
	}
	if r.broker, err = freeBrokerAddress(); err != nil {
		return nil, err
	}
	// The collector's settings are those of RocketMQ's own start script.
	return &r.System, r.startServer("broker.BrokerStartup", r.broker, fmt.Sprintf(brokerSettings, r.broker.Port, r.nameServer, flush),
		"-Xms"+s.Options.JavaHeap, "-Xmx"+s.Options.JavaHeap, "-XX:+AlwaysPreTouch", "-XX:+UseG1GC",
		"-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30")
}

// freeBrokerAddress also needs the port two below, where a broker listens as well.
func freeBrokerAddress() (*net.TCPAddr, error) {
	for {
		address, err := site.FreeAddress()
		if err != nil {
			return nil, err
		}
		if second, err := net.ListenTCP("tcp", &net.TCPAddr{IP: address.IP, Port: address.Port - 2}); err == nil {
			return address, second.Close()
		}
	}
}

// compileDriver has Maven fetch the jars, compiles the driver into classes, and returns the class path.
func compileDriver(s *site.Site, classes string) (string, error) {
	list := classes + ".classpath"
	err := site.Execute(exec.CommandContext(s.Ctx, "mvn", "--batch-mode", "--quiet", "--file", rocketSources,
		"dependency:build-classpath", "-Dmdep.outputFile="+list))
	if err != nil {
		return "", fmt.Errorf("RocketMQ needs Maven and a JDK of version 17 or later: %w", err)
	}
	jars, err := os.ReadFile(list)
	if err != nil {
		return "", err
	}
	err = site.Execute(exec.CommandContext(s.Ctx, "javac", "-proc:none", "-cp", string(jars), "-d", classes,
		rocketSources+"/Driver.java", rocketSources+"/NoReplication.java"))
	return strings.Join([]string{classes, rocketSources, string(jars)}, ":"), err
}

// java keeps a JVM's files in the site. Without a name server's address RocketMQ would ask an
// outside host for one; the hosts file leaves it no way to find that host, or any other.
func (r *rocketMQ) java(args ...string) *exec.Cmd {
	return exec.Command("java", slices.Concat([]string{
		"-cp", r.classPath, "-XX:-UsePerfData",
		"-Duser.home=" + r.site.Dir, "-Drocketmq.home.dir=" + r.site.Dir, "-Djava.io.tmpdir=" + r.site.Dir,
		"-Drocketmq.namesrv.addr=" + r.nameServer.String(), "-Djdk.net.hosts.file=" + filepath.Join(r.site.Dir, "hosts"),
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
	}, args)...)
}

func (r *rocketMQ) startServer(class string, address *net.TCPAddr, settings string, flags ...string) error {
	config := filepath.Join(r.site.Dir, class+".properties")
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		return err
	}
	jvm, err := r.site.Start(r.java(append(flags, "org.apache.rocketmq."+class, "-c", config)...), syscall.SIGKILL, site.Listening(address))
	if err != nil {
		return err
	}
	r.ServerPIDs = append(r.ServerPIDs, jvm.PID())
	return nil
}

func (r *rocketMQ) driverCommand(l *load.Load) *exec.Cmd {
	return r.java("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Dbroker="+r.broker.String(),
		fmt.Sprint("-Dproducers=", l.Producers), fmt.Sprint("-DbodyBytes=", l.BodyBytes), fmt.Sprint("-Drate=", l.Rate),
		fmt.Sprint("-DcoldNanos=", int64(r.MinWarmup*2/3)), fmt.Sprint("-Dkeys=", l.Keys), fmt.Sprint("-Dwindow=", l.Window), "-Dtopics="+strings.Join(l.TopicList, ","), "Driver")
}
