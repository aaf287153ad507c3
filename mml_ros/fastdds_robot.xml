<?xml version="1.0" encoding="UTF-8"?>
<!-- UDP alone, with room for large frames. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>network</transport_id>
        <type>UDPv4</type>
        <!-- The kernel grants no more than net.core.rmem_max. -->
        <receiveBufferSize>8388608</receiveBufferSize>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="robot" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>network</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
