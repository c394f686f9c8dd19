<?xml version="1.0"?>
<!-- Merge this into your own capacity-scheduler.xml, and run `yarn rmadmin -refreshQueues`. -->
<configuration>
  <!-- One container for each heartbeat spreads a job's tasks over the hosts. With the default, the first
       host to report can take several, and the data planned for the others then crosses the network. -->
  <property>
    <name>yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled</name>
    <value>false</value>
  </property>
</configuration>
