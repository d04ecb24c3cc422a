<!--
  Regression datasets with columns that resemble real ones, and a random concept as the target.
  Change size and seed freely, or fix a parameter.
-->
<suite name="natural-regression" design="sobol" size="128" seed="1">
  <param name="rows" min="60" max="20000" scale="log" integer="true"/>
  <param name="attributes" min="3" max="40" scale="log" integer="true"/>
  <param name="q_nominal" min="0" max="1"/>
  <!-- Half of the datasets have no nominal column. -->
  <param name="nominal" value="${round(max(1.6 * q_nominal - .8, 0), 2)}"/>
  <param name="concept" values="linear;neural;tree;rbf;combi"/>
  <param name="complexity" min="0" max=".7"/>
  <!-- The share of the target's variance that the columns explain. -->
  <param name="r2" min=".3" max=".99"/>
  <param name="tolerance" value=".01"/>

  <dataset rows="${rows}" tolerance="${tolerance}">
    <natural attributes="${attributes}" nominal="${nominal}"/>
    <concept attname="target" task="regression" type="${concept}" complexity="${complexity}" r2="${r2}"/>
  </dataset>
</suite>
