import org.apache.rocketmq.store.ha.DefaultHAService;

/**
 * Keeps the broker on loopback. Its replication port listens on every interface, whatever
 * bindAddress says, and a lone broker has no use for it. META-INF/service selects this class.
 */
public class NoReplication extends DefaultHAService {
    @Override
    public void start() {}
}
