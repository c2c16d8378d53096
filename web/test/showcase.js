// A gateway's worth of data with names as long as real ones get.
import assert from "node:assert/strict";
import { bury, makeTrouble } from "./browser.js";

export const TOPIC = "shop.orders.payment-confirmed.v1";
export const LONG_TOPIC = "eu_central.fulfilment.warehouse_replenishment_requested.v2.x";
export const GROUP = "notification_service_transactional_email_sender";
export const PRODUCER = "checkout_service_production_eu_central_1";
export const REASON = "java.lang.IllegalStateException: no stock for SKU A1\n  at shop.Stock.reserve(Stock.java:41)";

/** Fills a gateway, and returns the address of every page. */
export async function showcase(t, gateway) {
  const { parked, conflict, endpoint } = await makeTrouble(t, gateway, "W".repeat(120));
  const client = gateway.client({ producer: PRODUCER });
  const group = `/topics/${LONG_TOPIC}/groups/${GROUP}`;
  const checkUrl = `${endpoint.url}/internal/halfway/transactions/check?tenant=eu-central-1&key=${"0".repeat(32)}`;
  await gateway.call("PUT", `/producers/${PRODUCER}`, { checkUrl, checkAfter: "1h" });
  await gateway.call("POST", `/producers/${PRODUCER}/test`);
  await bury(gateway, group, 2, REASON);
  await gateway.call("PUT", `/topics/${TOPIC}/groups/${GROUP}`, { tags: ["eu", "uk"], filter: "body.total > 100" });
  await gateway.call("POST", "/tokens", {
    name: "Checkout service, production, Frankfurt (rotated each quarter)",
    producer: PRODUCER,
    publish: [TOPIC, LONG_TOPIC],
    consume: [`${LONG_TOPIC}/${GROUP}`],
  });

  const body = { orderId: "0f8fad5b-d9cb-469f-a165-70867728950e", total: 249.9, customer: "Zoë 山田" };
  const messages = [
    { topic: TOPIC, key: body.orderId, tag: "eu", body },
    { topic: LONG_TOPIC, key: "sku-A1", body },
  ];
  await client.half({ txId: "several", messages });
  await client.decide("several", "commit", { reason: REASON });
  await assert.rejects(client.decide("several", "rollback"), { code: "already_decided" });
  await client.half({ txId: `checkout-${body.orderId}`, messages });
  await gateway.client().publish({ topic: "playground", key: body.orderId, body });

  await gateway.call("PUT", `/namespaces/${LONG_TOPIC}`, { maxBytes: "10GB" });

  await client.half({ txId: "holding", topic: TOPIC, orderingKey: body.orderId, body });
  await client.publish({ txId: "held", topic: TOPIC, orderingKey: body.orderId, body });
  await client.publish({ txId: "delayed", topic: LONG_TOPIC, key: body.orderId, body, delay: "30d" });
  const pushed = `/topics/${LONG_TOPIC}/groups/${PRODUCER}`;
  await gateway.call("PUT", pushed, { push: { url: checkUrl, headers: { Authorization: "Bearer secret" } } });
  await gateway.until(pushed, ({ pushStatus }) => pushStatus.recentCalls.length > 0);
  const at = new Date().toISOString();
  const status = {
    database: "postgres://checkout-production.cluster-c9akciq32.eu-central-1.db.example:5432/checkout",
    error: REASON,
    refused: 1,
    refusals: [{ txId: `checkout-${body.orderId}`, reason: REASON }],
    reconciliation: {
      compared: 9,
      differing: 1,
      finishedAt: at,
      differences: [{ kind: "lost", txId: body.orderId, at, key: body.orderId, hasHalf: true }],
    },
  };
  await gateway.call("POST", "/producers/shop/fence/report", { status });

  const lists = [
    "/",
    "/tx",
    "/topics",
    "/groups",
    "/producers",
    "/tokens",
    "/me",
    "/playground",
    "/nowhere",
    "/namespaces",
    `/namespaces/${LONG_TOPIC}`,
  ];
  const topic = ["", "?tab=browse", "?tab=tail"].map((tab) => `/topics/${LONG_TOPIC}${tab}`);
  return [
    ...lists,
    ...topic,
    group,
    `/topics/${TOPIC}/groups/${GROUP}`,
    `/producers/${PRODUCER}`,
    "/tx/several",
    pushed,
    "/producers/shop",
    ...["holding", "held", "delayed"].map((txId) => `/tx/${txId}`),
    `/tx/${parked}`,
    `/tx/${conflict}`,
  ];
}
