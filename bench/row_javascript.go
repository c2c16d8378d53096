package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"time"
)

var _ = addRow(row{name: "javascript", title: "Halfway, JavaScript client", producers: 512, needsTools: true, start: startJavaScript})

func startJavaScript(s *site) (*system, error) {
	g, err := openGateway(s)
	if err != nil {
		return nil, err
	}
	sys := g.system()
	sys.minWarmup = 3 * time.Second // its code is compiled as it runs
	sys.driveBy(s, func(l *load) *exec.Cmd {
		settings, _ := json.Marshal(object{ // plain values always encode
			"url": g.url.String(), "token": g.token, "topics": l.topicList, "group": groupName, "window": l.window,
			"producers": l.producers, "bodyBytes": l.bodyBytes, "rate": l.rate, "keys": l.keys,
		})
		cmd := exec.Command("node", "--experimental-websocket", "javascript/driver.mjs", string(settings))
		cmd.Env = append(os.Environ(), "NODE_EXTRA_CA_CERTS="+g.certFile)
		return cmd
	})
	return sys, nil
}
