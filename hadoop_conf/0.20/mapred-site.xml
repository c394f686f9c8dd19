<?xml version="1.0"?>
<!-- Settings that suit mrjob-lelb on Hadoop 0.20 and 1.x. None is required; merge them into your own. -->
<configuration>
  <!-- Late binding waits for as many reducers as there are slots. Those beyond it run later, anywhere. -->
  <property><name>mapred.tasktracker.reduce.tasks.maximum</name><value>2</value></property>

  <!-- Give a worker one map slot for each core. -->
  <property><name>mapred.tasktracker.map.tasks.maximum</name><value>2</value></property>

  <!-- The default of 200 MB works. More lets a reducer keep its shuffle in memory. -->
  <property><name>mapred.child.java.opts</name><value>-Xmx512m</value></property>

  <!-- A speculative reducer runs off its planned host and fetches all its blocks again. -->
  <property><name>mapred.reduce.tasks.speculative.execution</name><value>false</value></property>
</configuration>
