<!-- When do ensembles beat linear models and MLPs, and why? -->
<experiment name="ensembles" seed="1">
  <param name="points" value="64"/>
  <param name="n" value="500"/>
  <param name="repeats" value="5"/>
  <data spec="ensembles-data.xml" set="points=${points};n=${n}"/>
  <algorithm name="random_forest" label="Random forest"/>
  <algorithm name="boosting" label="Boosting"/>
  <algorithm name="logistic" label="Logistic regression"/>
  <algorithm name="mlp" label="MLP">
    <param name="hidden_layer_sizes" value="32"/>
    <param name="learning_rate_init" value=".01"/>
    <param name="alpha" value="1"/>
  </algorithm>
  <evaluation method="biasvariance" repeats="${repeats}" test_rows="${2 * n}"/>
</experiment>
