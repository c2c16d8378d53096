// Starts Debian's Chromium or, if BROWSER_NAME says so, its Firefox.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

function find(program, variable) {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, program));
  const path = process.env[variable] ?? onPath.find(existsSync);
  assert.ok(path, `install ${program}, or name it in ${variable}`);
  return path;
}

// By default Firefox calls Mozilla for settings, updates, push messages, its region and captive portals. The tests use only
// loopback addresses, so it gets no name lookups at all, and the services that start by themselves are turned off.
const OFFLINE = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "dom.push.connection.enabled": false,
  "browser.region.network.url": "",
  "app.normandy.enabled": false,
  "extensions.systemAddon.update.enabled": false,
};

export function launch() {
  if (process.env.BROWSER_NAME !== "firefox")
    return chromium.launch({ executablePath: find("chromium", "CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
  return firefox.launch({
    channel: "moz-firefox", // a stock Firefox, driven by WebDriver BiDi. From 1.65, Playwright sends a command that ESR 153 lacks.
    executablePath: find("firefox-esr", "FIREFOX"),
    firefoxUserPrefs: OFFLINE,
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" }, // it stops rather than connect beyond this machine
  });
}
