<?xml version="1.0" encoding="UTF-8"?>
<!-- fastdds_robot.xml on loopback alone, for the stand-ins. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>loopback</transport_id>
        <type>UDPv4</type>
        <!-- The kernel grants no more than net.core.rmem_max. -->
        <receiveBufferSize>8388608</receiveBufferSize>
        <interfaceWhiteList>
          <address>127.0.0.1</address>
        </interfaceWhiteList>
        <maxInitialPeersRange>100</maxInitialPeersRange>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="private" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>loopback</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
        <builtin>
          <!-- Naming a unicast locator turns multicast discovery off. -->
          <metatrafficUnicastLocatorList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </metatrafficUnicastLocatorList>
          <initialPeersList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </initialPeersList>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
