package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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
	system
	site               *site
	classPath          string
	nameServer, broker *net.TCPAddr
}

// rocketMQWith takes the broker's flushDiskType.
func rocketMQWith(flush string) func(*site, shape) (*system, error) {
	return func(s *site, _ shape) (*system, error) { return startRocketMQ(s, flush) }
}

func startRocketMQ(s *site, flush string) (_ *system, err error) {
	r := &rocketMQ{site: s, system: system{minWarmup: s.opts.JavaWarmup}}
	r.driveBy(s, r.driverCommand)
	if r.classPath, err = rocketClassPath(s); err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(s.dir, "hosts"), []byte("127.0.0.1 localhost "+hostname+"\n"), 0o600); err != nil {
		return nil, err
	}
	if r.nameServer, err = freeAddress(); err != nil {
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
	return &r.system, r.startServer("broker.BrokerStartup", r.broker, fmt.Sprintf(brokerSettings, r.broker.Port, r.nameServer, flush),
		"-Xms"+s.opts.JavaHeap, "-Xmx"+s.opts.JavaHeap, "-XX:+AlwaysPreTouch", "-XX:+UseG1GC",
		"-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30")
}

// freeBrokerAddress also needs the port two below, where a broker listens as well.
func freeBrokerAddress() (*net.TCPAddr, error) {
	for {
		address, err := freeAddress()
		if err != nil {
			return nil, err
		}
		if second, err := net.ListenTCP("tcp", &net.TCPAddr{IP: address.IP, Port: address.Port - 2}); err == nil {
			return address, second.Close()
		}
	}
}

// rocketClassPath has Maven fetch the jars, and compiles the driver.
func rocketClassPath(s *site) (string, error) {
	if classPath, done := built[rocketSources]; done {
		return classPath, nil
	}
	progress("fetching RocketMQ and building its driver")
	classes, err := filepath.Abs(filepath.Join(cacheDir, rocketSources))
	if err != nil {
		return "", err
	}
	list := classes + ".classpath"
	err = execute(exec.CommandContext(s.ctx, "mvn", "--batch-mode", "--quiet", "--file", rocketSources,
		"dependency:build-classpath", "-Dmdep.outputFile="+list))
	if err != nil {
		return "", fmt.Errorf("RocketMQ needs Maven and a JDK of version 17 or later: %w", err)
	}
	jars, err := os.ReadFile(list)
	if err != nil {
		return "", err
	}
	err = execute(exec.CommandContext(s.ctx, "javac", "-proc:none", "-cp", string(jars), "-d", classes,
		rocketSources+"/Driver.java", rocketSources+"/NoReplication.java"))
	if err != nil {
		return "", err
	}
	built[rocketSources] = strings.Join([]string{classes, rocketSources, string(jars)}, ":")
	return built[rocketSources], nil
}

// java keeps a JVM's files in the site. Without a name server's address RocketMQ would ask an
// outside host for one; the hosts file leaves it no way to find that host, or any other.
func (r *rocketMQ) java(args ...string) *exec.Cmd {
	return exec.Command("java", slices.Concat([]string{
		"-cp", r.classPath, "-XX:-UsePerfData",
		"-Duser.home=" + r.site.dir, "-Drocketmq.home.dir=" + r.site.dir, "-Djava.io.tmpdir=" + r.site.dir,
		"-Drocketmq.namesrv.addr=" + r.nameServer.String(), "-Djdk.net.hosts.file=" + filepath.Join(r.site.dir, "hosts"),
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
	}, args)...)
}

func (r *rocketMQ) startServer(class string, address *net.TCPAddr, settings string, flags ...string) error {
	config := filepath.Join(r.site.dir, class+".properties")
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		return err
	}
	jvm, err := r.site.start(r.java(append(flags, "org.apache.rocketmq."+class, "-c", config)...), syscall.SIGKILL, listening(address))
	if err != nil {
		return err
	}
	r.serverPIDs = append(r.serverPIDs, jvm.PID())
	return nil
}

func (r *rocketMQ) driverCommand(l *load) *exec.Cmd {
	return r.java("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Dbroker="+r.broker.String(),
		fmt.Sprint("-Dproducers=", l.producers), fmt.Sprint("-DbodyBytes=", l.bodyBytes), fmt.Sprint("-Drate=", l.rate),
		fmt.Sprint("-DcoldNanos=", int64(r.minWarmup*2/3)), fmt.Sprint("-Dkeys=", l.keys), fmt.Sprint("-Dwindow=", l.window), "-Dtopics="+strings.Join(l.topicList, ","), "Driver")
}
