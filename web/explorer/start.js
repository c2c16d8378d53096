import { session } from "../console/session.js";
import { switchTheme } from "../console/theme.js";

const gateway = new URL("..", import.meta.url).href.replace(/\/$/, "");

/** The spec names the default address, but "Try it out" must call the gateway that served this page. */
const thisGateway = () => ({
  statePlugins: {
    spec: {
      wrapActions: {
        updateJsonSpec: (/** @type {(spec: object) => unknown} */ update) => (/** @type {object} */ spec) =>
          update({ ...spec, servers: [{ url: gateway }] }),
      },
    },
  },
});

const explorer = Reflect.get(
  globalThis,
  "SwaggerUIBundle",
)({
  dom_id: "#explorer",
  url: `${gateway}/openapi.yaml`,
  plugins: [thisGateway],
  deepLinking: true,
  validatorUrl: null, // the default is an outside service
  onComplete: () => session.token && explorer.preauthorizeApiKey("bearer", session.token),
});

document.getElementById("theme")?.addEventListener("click", switchTheme);
