<?xml version="1.0"?>
<!-- Settings that suit mrjob-lelb on Hadoop 3. None is required; merge them into your own. -->
<configuration>
  <!-- A container holds the JVM and Python. Leave Python its memory budget (256M by default) plus 150 MB. -->
  <property><name>mapreduce.map.memory.mb</name><value>1024</value></property>
  <property><name>mapreduce.reduce.memory.mb</name><value>1024</value></property>
  <property><name>mapreduce.job.heap.memory-mb.ratio</name><value>0.5</value></property>

  <!-- In uber mode reducers start after the maps, so the plan cannot be bound. -->
  <property><name>mapreduce.job.ubertask.enable</name><value>false</value></property>

  <!-- A speculative reducer runs off its planned host and fetches all its blocks again. -->
  <property><name>mapreduce.reduce.speculative</name><value>false</value></property>
</configuration>
